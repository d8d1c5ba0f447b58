#include "ullm/formats/gguf/plan.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/keys.h"
#include "ullm/formats/gguf/settings.h"
#include "ullm/formats/gguf/vocabulary.h"
#include "ullm/formats/tensors.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm::gguf {
namespace {

constexpr size_t kQuantizationVersion = 2;

// A GGUF holds whole gains, with no offset. Gemma's has no key for the attention scale either, so
// an unusual one is folded into the gains of the queries.
void AdjustGains(const Checkpoint& checkpoint, const Architecture& architecture, Role role,
                 PlannedTensor& tensor) {
  float factor = 1;
  if (role == Role::kQueryNorm && architecture.gemma_scales && checkpoint.scales.attention) {
    factor = *checkpoint.scales.attention / ImpliedAttentionScale(architecture, checkpoint.shape);
  }
  if (factor == 1 && checkpoint.gain_offset == 0) return;
  const auto gains = std::make_shared<std::vector<float>>(tensor.source.columns);
  DecodeRow(tensor.source, 0, *gains);
  for (float& gain : *gains) gain = (gain + checkpoint.gain_offset) * factor;
  tensor.source = {TensorType::kF32, kNativeOrder, std::as_bytes(std::span(*gains)).data(), 1,
                   gains->size()};
  tensor.owner = gains;
}

PlannedTensor PlanWeights(const Checkpoint& checkpoint, Slot slot, TensorType type) {
  const Matrix& source = WeightsOf(checkpoint, slot);
  PlannedTensor tensor = {.name = NameOf(slot, Naming::kGguf),
                          .extents = {source.rows, source.columns},
                          .source = source,
                          .type = type,
                          .slot = slot};
  if (IsVector(slot.role)) tensor.extents = {source.columns};
  if (source.columns % InfoOf(tensor.type).block_values != 0) {
    tensor.type = TensorType::kF16;
    tensor.fell_back = true;
  }
  const Architecture& architecture = ArchitectureOfGguf(checkpoint.architecture);
  if (IsNorm(slot.role)) AdjustGains(checkpoint, architecture, slot.role, tensor);
  const bool rotated = slot.role == Role::kQuery || slot.role == Role::kKey;
  if (rotated && checkpoint.rope.pairing != architecture.gguf_pairing) {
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

// The weights in the order of the forward pass, and the type asked of most of the layers' values.
struct Weights {
  std::vector<PlannedTensor> tensors;
  TensorType main_type = TensorType::kF32;
};

Weights PlanAllWeights(const Checkpoint& checkpoint, const ConvertOptions& options) {
  Weights weights;
  std::array<uint64_t, kTensorTypeCount> values = {};
  for (const Slot slot : SlotsOf(checkpoint)) {
    const Matrix& source = WeightsOf(checkpoint, slot);
    TensorType type = TensorType::kF32;  // llama.cpp takes no other for a vector.
    if (!IsVector(slot.role)) {
      type = options.choose_type ? options.choose_type(slot)
                                 : DefaultType(slot.role, source.type, options.type);
      if (IsInLayer(slot.role)) {
        values[static_cast<size_t>(type)] += uint64_t{source.rows} * source.columns;
      }
    }
    weights.tensors.push_back(PlanWeights(checkpoint, slot, type));
  }
  weights.main_type = static_cast<TensorType>(std::ranges::max_element(values) - values.begin());
  return weights;
}

void DescribeTypes(TensorType main_type, Metadata& metadata) {
  // general.file_type has numbers of its own. A K type takes that of its "_M" mixture.
  static const std::map<std::string_view, size_t> kFileTypes = {
      {"F32", 0},   {"F16", 1},   {"Q4_0", 2},    {"Q4_1", 3},    {"Q8_0", 7},
      {"Q5_0", 8},  {"Q5_1", 9},  {"Q2_K", 10},   {"Q3_K", 12},   {"Q4_K", 15},
      {"Q5_K", 17}, {"Q6_K", 18}, {"IQ4_NL", 25}, {"IQ4_XS", 30}, {"BF16", 32}};
  metadata.AddCount(key::kFileType, kFileTypes.at(InfoOf(main_type).name));
  metadata.AddCount(key::kQuantizationVersion, kQuantizationVersion);
}

void PlanAfresh(const Checkpoint& checkpoint, const ConvertOptions& options, Plan& plan) {
  const Weights weights = PlanAllWeights(checkpoint, options);
  WriteSettings(checkpoint, plan.metadata);
  DescribeTypes(weights.main_type, plan.metadata);
  WriteVocabulary(checkpoint.vocabulary, checkpoint.shape.vocab, plan.metadata);
  if (const std::span divisors = checkpoint.rope.divisors; !divisors.empty()) {
    plan.tensors.push_back(PlanCopy({std::string(kRopeDivisorsTensor),
                                     {divisors.size()},
                                     TensorType::kF32,
                                     std::as_bytes(divisors)},
                                    kNativeOrder));
  }
  plan.tensors.insert(plan.tensors.end(), weights.tensors.begin(), weights.tensors.end());
}

void CopyKeys(const Container& source, const Checkpoint& checkpoint,
              std::optional<TensorType> new_type, Metadata& metadata) {
  const bool new_vocabulary = !checkpoint.tokenizer_path.empty();
  const auto is_replaced = [&](std::string_view key) {
    if (key == key::kFileType || key == key::kQuantizationVersion) return new_type.has_value();
    if (key.starts_with("split.")) return checkpoint.gguf.size() > 1;  // The parts are joined.
    if (key == key::kChatTemplate) {
      return new_vocabulary && !checkpoint.vocabulary.chat_template.empty();
    }
    return new_vocabulary && key.starts_with("tokenizer.ggml.");
  };
  for (const Entry& entry : source.entries()) {
    if (!is_replaced(entry.key)) metadata.Copy(entry, source.order());
  }
  if (new_type) DescribeTypes(*new_type, metadata);
  if (new_vocabulary) WriteVocabulary(checkpoint.vocabulary, checkpoint.shape.vocab, metadata);
}

// Keys and tensors keep their order, known or not, so that swapping twice restores the file.
void PlanFromGguf(const Checkpoint& checkpoint, const ConvertOptions& options, Plan& plan) {
  const Container source(checkpoint.gguf.front());
  const Weights weights = PlanAllWeights(checkpoint, options);
  const bool retyped = options.type || options.choose_type;
  plan.alignment = source.alignment();
  CopyKeys(source, checkpoint, retyped ? std::optional(weights.main_type) : std::nullopt,
           plan.metadata);

  std::map<std::string_view, const PlannedTensor*> by_name;
  for (const PlannedTensor& tensor : weights.tensors) by_name.emplace(tensor.name, &tensor);
  std::vector<StoredTensor> all = source.ReadTensors();
  for (const Bytes part : std::span(checkpoint.gguf).subspan(1)) {
    std::ranges::move(Container(part).ReadTensors(), std::back_inserter(all));
  }
  for (StoredTensor& stored : all) {
    const auto found = by_name.find(stored.name);
    PlannedTensor copy = PlanCopy(std::move(stored), source.order());
    if (found != by_name.end()) {
      if (options.choose_type) continue;
      copy.slot = found->second->slot;
      if (retyped) copy = *found->second;
    }
    plan.tensors.push_back(std::move(copy));
  }
  if (options.choose_type) {
    plan.tensors.insert(plan.tensors.end(), weights.tensors.begin(), weights.tensors.end());
  }
}

}  // namespace

TensorType DefaultType(Role role, TensorType stored, std::optional<TensorType> asked) {
  if (!asked) return stored == TensorType::kInt8 ? TensorType::kQ8_0 : stored;
  // The logits come straight from the classifier, so no later layer averages its error away.
  return !IsInLayer(role) && InfoOf(*asked).block_values > 1 ? TensorType::kQ8_0 : *asked;
}

Plan PlanConversion(const Checkpoint& checkpoint, const ConvertOptions& options) {
  if (options.type && EncoderOf(*options.type) == nullptr) {
    Fail(Fault::kArgument, "ullm reads {}, but cannot write it", InfoOf(*options.type).name);
  }
  Plan plan = {options.order, kDefaultAlignment, Metadata(options.order), {}};
  (checkpoint.gguf.empty() ? PlanAfresh : PlanFromGguf)(checkpoint, options, plan);
  return plan;
}

}  // namespace ullm::gguf
