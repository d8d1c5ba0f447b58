// Plans and writes a GGUF.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/layout.h"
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

PlannedTensor PlanWeights(const Checkpoint& checkpoint, TensorId id, TensorType type) {
  const Matrix& source = checkpoint[id];
  const Architecture& architecture = ArchitectureOfGguf(checkpoint.architecture);
  PlannedTensor tensor = {.name = NameOf(id, Naming::kGguf, architecture.tensors),
                          .extents = {source.rows, source.columns},
                          .source = source,
                          .type = type,
                          .id = id};
  if (IsVector(id.role) && source.rows == 1) tensor.extents = {source.columns};
  if (source.columns % InfoOf(tensor.type).block_values != 0) {
    tensor.type = TensorType::kF16;
    tensor.fell_back = true;
  }
  if (IsNorm(id.role)) AdjustGains(checkpoint, architecture, id.role, tensor);
  const bool rotated = id.role == Role::kQuery || id.role == Role::kKey;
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

Weights PlanAllWeights(const Checkpoint& checkpoint, const ChooseType& choose) {
  Weights weights;
  std::array<uint64_t, kTensorTypeCount> values = {};
  for (const TensorId id : TensorsOf(checkpoint)) {
    const Matrix& source = checkpoint[id];
    TensorType type = TensorType::kF32;  // llama.cpp takes no other for a vector.
    if (!IsVector(id.role)) type = choose ? choose(id) : source.type;
    if (type == TensorType::kInt8) type = TensorType::kQ8_0;
    if (!IsVector(id.role) && IsInLayer(id.role)) {
      values[static_cast<size_t>(type)] += source.values();
    }
    weights.tensors.push_back(PlanWeights(checkpoint, id, type));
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

void PlanAfresh(const Checkpoint& checkpoint, const ChooseType& choose, Plan& plan) {
  const Weights weights = PlanAllWeights(checkpoint, choose);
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
  const bool new_tables = metadata.count() > 0;  // No other key is written before these.
  const auto is_replaced = [&](std::string_view key) {
    if (key == key::kAcceleration) return new_tables;
    if (key == key::kFileType || key == key::kQuantizationVersion) return new_type.has_value();
    if (key.starts_with("split.")) return checkpoint.gguf.size() > 1;  // The parts are joined.
    if (key.starts_with(key::kChatTemplate)) {
      return new_vocabulary && !checkpoint.vocabulary.chat_template.empty();
    }
    return new_vocabulary &&
           (key.starts_with("tokenizer.ggml.") || key.starts_with("tokenizer.ullm."));
  };
  for (const Entry& entry : source.entries()) {
    if (!is_replaced(entry.key)) metadata.Copy(entry, source.order());
  }
  if (new_type) DescribeTypes(*new_type, metadata);
  if (new_vocabulary) WriteVocabulary(checkpoint.vocabulary, checkpoint.shape.vocab, metadata);
}

// Keys and tensors keep their order, known or not, so that swapping twice restores the file.
void PlanFromGguf(const Checkpoint& checkpoint, const ChooseType& choose, Plan& plan) {
  const Container source(checkpoint.gguf.front());
  const Weights weights = PlanAllWeights(checkpoint, choose);
  plan.alignment = source.alignment();
  CopyKeys(source, checkpoint, choose ? std::optional(weights.main_type) : std::nullopt,
           plan.metadata);

  std::map<std::string_view, const PlannedTensor*> by_name;
  for (const PlannedTensor& tensor : weights.tensors) by_name.emplace(tensor.name, &tensor);
  for (StoredTensor& stored : source.ReadTensors(std::span(checkpoint.gguf).subspan(1))) {
    const auto found = by_name.find(stored.name);
    PlannedTensor copy = PlanCopy(std::move(stored), source.order());
    if (found != by_name.end()) {
      copy.id = found->second->id;
      if (choose) copy = *found->second;
    }
    plan.tensors.push_back(std::move(copy));
  }
}

constexpr uint32_t kVersion = 3;
constexpr size_t kRunValues = 4096;  // Whole blocks of any type.

uint64_t DataBytes(const PlannedTensor& tensor) {
  return StorageBytes(tensor.type, tensor.source.values());
}

size_t PaddingAfter(uint64_t size, const Plan& plan) {
  return static_cast<size_t>(-size % plan.alignment);
}

std::vector<std::byte> Header(const Plan& plan) {
  Writer writer(plan.order);
  writer.Append(AsBytes(kMagic));
  writer.Write(kVersion);
  writer.Write<uint64_t>(plan.tensors.size());
  writer.Write(plan.metadata.count());
  writer.Append(plan.metadata.bytes());
  uint64_t offset = 0;
  for (const PlannedTensor& tensor : plan.tensors) {
    WriteString(writer, tensor.name);
    writer.Write(static_cast<uint32_t>(tensor.extents.size()));
    std::for_each(tensor.extents.rbegin(), tensor.extents.rend(),
                  [&](uint64_t extent) { writer.Write(extent); });
    writer.Write(InfoOf(tensor.type).gguf_id.value());
    writer.Write(offset);
    offset += DataBytes(tensor) + PaddingAfter(DataBytes(tensor), plan);
  }
  writer.AppendZeros(PaddingAfter(writer.bytes().size(), plan));
  return std::move(writer).Release();
}

// GGUF turns rows 2j and 2j + 1 of a head together, where Hugging Face turns j and j + head / 2.
size_t SourceRow(const PlannedTensor& tensor, size_t row) {
  const size_t head = tensor.interleaved_head;
  if (head == 0) return row;
  const size_t within = row % head;
  return row - within + within / 2 + within % 2 * (head / 2);
}

// Every type but F32 stores its values, or its scales, as half floats.
void RequireHalfRange(const PlannedTensor& tensor, size_t row, std::span<const float> values) {
  if (tensor.type == TensorType::kF32) return;
  const auto odd =
      std::ranges::find_if_not(values, [](float value) { return std::abs(value) <= kLargestHalf; });
  if (odd == values.end()) return;
  Fail(Fault::kNumeric, "the tensor {} has a weight of {} in row {}, which {} cannot hold; {}",
       Quote(tensor.name), *odd, row, InfoOf(tensor.type).name,
       std::isfinite(*odd) ? "convert to f32" : "it is not finite, so download the model again");
}

// llama2.c's int8 is Q8_0 with its scales apart, so rounding the values again would only add error.
bool CanRepackInt8(const PlannedTensor& tensor) {
  return tensor.source.type == TensorType::kInt8 && tensor.type == TensorType::kQ8_0 &&
         tensor.source.group % layout::Q8_0::kValues == 0;
}

void RepackInt8(const Matrix& source, size_t position, ByteOrder order,
                std::span<std::byte> blocks) {
  using Block = layout::Q8_0;
  for (; !blocks.empty(); blocks = blocks.subspan(Block::kBytes), position += Block::kValues) {
    const std::byte* scale = source.scales + position / source.group * sizeof(float);
    Store(&blocks[Block::kScale], FloatToHalf(Load<float>(scale, source.order)), order);
    std::copy_n(source.data + position, Block::kValues, &blocks[Block::kQuants]);
  }
}

// Fills `blocks` with `values.size()` of a source row's values, from column `first` on.
void EncodeRun(const PlannedTensor& tensor, size_t row, size_t first, std::span<float> values,
               ByteOrder order, std::span<std::byte> blocks) {
  const Matrix& source = tensor.source;
  if (tensor.type == source.type) {
    const size_t offset = row * RowBytes(source) + CheckedSize(StorageBytes(source.type, first));
    std::copy_n(source.data + offset, blocks.size(), blocks.begin());
    if (source.order != order) SwapBlocks(source.type, blocks);
    return;
  }
  DecodeRow(source, row, values, first);
  RequireHalfRange(tensor, row, values);
  if (CanRepackInt8(tensor)) return RepackInt8(source, row * source.columns + first, order, blocks);
  EncoderOf(tensor.type)(values, order, blocks.data());
}

}  // namespace

Plan PlanConversion(const Checkpoint& checkpoint, ByteOrder order, const ChooseType& choose,
                    Bytes tables) {
  Plan plan = {order, kDefaultAlignment, Metadata(order), {}};
  if (!tables.empty()) {
    plan.metadata.AddArray(key::kAcceleration, ValueType::kU8, tables.size()).Append(tables);
  }
  (checkpoint.gguf.empty() ? PlanAfresh : PlanFromGguf)(checkpoint, choose, plan);
  return plan;
}

uint64_t SizeOf(const Plan& plan) {
  uint64_t size = Header(plan).size();
  for (const PlannedTensor& tensor : plan.tensors) {
    size += DataBytes(tensor) + PaddingAfter(DataBytes(tensor), plan);
  }
  return size;
}

void Write(const Plan& plan, const Sink& sink, const Substitute& substitute) {
  sink(Header(plan));
  std::vector<float> values(kRunValues);
  std::vector<std::byte> piece;
  for (PlannedTensor tensor : plan.tensors) {
    if (substitute) tensor.source = substitute(tensor);
    for (size_t row = 0; row < tensor.source.rows; ++row) {
      for (size_t first = 0; first < tensor.source.columns; first += kRunValues) {
        const size_t count = std::min(kRunValues, tensor.source.columns - first);
        const size_t size = CheckedSize(StorageBytes(tensor.type, count));
        piece.resize(piece.size() + size);
        EncodeRun(tensor, SourceRow(tensor, row), first, std::span(values).first(count), plan.order,
                  std::span(piece).last(size));
        if (piece.size() < kSinkPieceBytes) continue;
        sink(piece);
        piece.clear();
      }
    }
    piece.resize(piece.size() + PaddingAfter(DataBytes(tensor), plan));
    sink(piece);
    piece.clear();
  }
}

void RequireEncodable(const Plan& plan) {
  for (const PlannedTensor& tensor : plan.tensors) {
    if (tensor.type == tensor.source.type) continue;
    std::vector<float> values(tensor.source.columns);
    for (size_t row = 0; row < tensor.source.rows; ++row) {
      DecodeRow(tensor.source, row, values);
      RequireHalfRange(tensor, row, values);
    }
  }
}

}  // namespace ullm::gguf
