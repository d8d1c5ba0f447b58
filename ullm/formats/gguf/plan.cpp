#include "ullm/formats/gguf/plan.h"

#include <map>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/keys.h"
#include "ullm/formats/gguf/vocabulary.h"
#include "ullm/formats/tensors.h"
#include "ullm/tensor/type.h"

namespace ullm::gguf {
namespace {

using enum TensorType;

constexpr size_t kQuantizationVersion = 2;

TensorType WantedType(Role role, TensorType stored, std::optional<TensorType> asked) {
  if (IsNorm(role)) return kF32;  // llama.cpp takes no other.
  if (!asked) return stored == kInt8 ? kQ8_0 : stored;
  // The logits come straight from the classifier, so no later layer averages its error away.
  const bool faces_tokens = role == Role::kEmbedding || role == Role::kClassifier;
  return faces_tokens && InfoOf(*asked).block_values > 1 ? kQ8_0 : *asked;
}

PlannedTensor PlanWeights(const Checkpoint& checkpoint, Slot slot,
                          std::optional<TensorType> asked) {
  const Matrix& source = WeightsOf(checkpoint, slot);
  PlannedTensor tensor = {NameOf(slot, Naming::kGguf),
                          {source.rows, source.columns},
                          source,
                          WantedType(slot.role, source.type, asked)};
  if (IsNorm(slot.role)) tensor.extents = {source.columns};
  if (source.columns % InfoOf(tensor.type).block_values != 0) {
    tensor.type = kF16;
    tensor.fell_back = true;
  }
  const bool rotated = slot.role == Role::kQuery || slot.role == Role::kKey;
  if (rotated && checkpoint.rope.pairing == RopePairing::kHalves) {
    tensor.interleaved_head = checkpoint.shape.head_size;
  }
  return tensor;
}

PlannedTensor PlanCopy(StoredTensor stored, ByteOrder order) {
  Matrix source = {stored.type, order, stored.data.data()};
  if (!stored.data.empty()) {
    source.columns = stored.extents.empty() ? 1 : static_cast<size_t>(stored.extents.back());
    source.rows = stored.data.size() / RowBytes(source);
  }
  return {std::move(stored.name), std::move(stored.extents), source, stored.type};
}

// general.file_type has numbers of its own.
size_t FileTypeOf(TensorType type) {
  static const std::map<TensorType, size_t> kFileTypes = {{kF32, 0},  {kF16, 1},  {kQ4_0, 2},
                                                          {kQ4_1, 3}, {kQ8_0, 7}, {kQ5_0, 8},
                                                          {kQ5_1, 9}, {kBf16, 32}};
  return kFileTypes.at(type);
}

void DescribeTypes(TensorType type, Metadata& metadata) {
  metadata.AddCount(key::kFileType, FileTypeOf(type));
  metadata.AddCount(key::kQuantizationVersion, kQuantizationVersion);
}

void DescribeModel(const Checkpoint& checkpoint, Metadata& metadata) {
  const Shape& shape = checkpoint.shape;
  metadata.AddString(key::kArchitecture, "llama");
  if (!checkpoint.name.empty()) metadata.AddString(key::kName, checkpoint.name);
  metadata.AddCount(key::kContext, shape.context);
  metadata.AddCount(key::kDim, shape.dim);
  metadata.AddCount(key::kHidden, shape.hidden);
  metadata.AddCount(key::kLayers, shape.layers);
  metadata.AddCount(key::kVocab, shape.vocab);
  metadata.AddCount(key::kHeads, shape.heads);
  metadata.AddCount(key::kKvHeads, shape.kv_heads);
  metadata.AddCount(key::kKeySize, shape.head_size);
  metadata.AddCount(key::kValueSize, shape.head_size);
  metadata.AddNumber(key::kEpsilon, checkpoint.norm_epsilon);
  metadata.AddCount(key::kRopeSize, shape.head_size);
  metadata.AddNumber(key::kRopeBase, checkpoint.rope.base);
  if (checkpoint.rope.linear_factor != 1) {
    metadata.AddString(key::kRopeScaling, "linear");
    metadata.AddNumber(key::kRopeFactor, checkpoint.rope.linear_factor);
  }
}

void PlanAfresh(const Checkpoint& checkpoint, std::optional<TensorType> asked, Plan& plan) {
  DescribeModel(checkpoint, plan.metadata);
  DescribeTypes(WantedType(Role::kUp, checkpoint.layers.front().up.type, asked), plan.metadata);
  WriteVocabulary(checkpoint.vocabulary, checkpoint.shape.vocab, plan.metadata);
  if (const std::span divisors = checkpoint.rope.divisors; !divisors.empty()) {
    plan.tensors.push_back(PlanCopy(
        {std::string(kRopeDivisorsTensor), {divisors.size()}, kF32, std::as_bytes(divisors)},
        kNativeOrder));
  }
  for (const Slot slot : SlotsOf(checkpoint.shape, checkpoint.tied())) {
    plan.tensors.push_back(PlanWeights(checkpoint, slot, asked));
  }
}

void CopyKeys(const Container& source, const Checkpoint& checkpoint,
              std::optional<TensorType> asked, Metadata& metadata) {
  const bool new_vocabulary = !checkpoint.tokenizer_path.empty();
  const auto is_replaced = [&](std::string_view key) {
    if (key == key::kFileType || key == key::kQuantizationVersion) return asked.has_value();
    if (key == key::kChatTemplate)
      return new_vocabulary && !checkpoint.vocabulary.chat_template.empty();
    return new_vocabulary && key.starts_with("tokenizer.ggml.");
  };
  for (const Entry& entry : source.entries()) {
    if (!is_replaced(entry.key)) metadata.Copy(entry, source.order());
  }
  if (asked) DescribeTypes(*asked, metadata);
  if (new_vocabulary) WriteVocabulary(checkpoint.vocabulary, checkpoint.shape.vocab, metadata);
}

// Keys and tensors keep their order, known or not, so that swapping twice restores the file.
void PlanFromGguf(const Checkpoint& checkpoint, std::optional<TensorType> asked, Plan& plan) {
  const Container source(checkpoint.gguf);
  plan.alignment = source.alignment();
  CopyKeys(source, checkpoint, asked, plan.metadata);

  std::map<std::string, Slot> retyped;
  if (asked) {
    for (const Slot slot : SlotsOf(checkpoint.shape, checkpoint.tied())) {
      retyped.emplace(NameOf(slot, Naming::kGguf), slot);
    }
  }
  for (StoredTensor& stored : source.ReadTensors()) {
    const auto found = retyped.find(stored.name);
    plan.tensors.push_back(found == retyped.end() ? PlanCopy(std::move(stored), source.order())
                                                  : PlanWeights(checkpoint, found->second, asked));
  }
}

}  // namespace

Plan PlanConversion(const Checkpoint& checkpoint, const ConvertOptions& options) {
  if (options.type && InfoOf(*options.type).encode == nullptr) {
    Fail(Fault::kArgument, "ullm reads {}, but cannot write it", InfoOf(*options.type).name);
  }
  Plan plan = {options.order, kDefaultAlignment, Metadata(options.order), {}};
  (checkpoint.gguf.empty() ? PlanAfresh : PlanFromGguf)(checkpoint, options.type, plan);
  return plan;
}

}  // namespace ullm::gguf
