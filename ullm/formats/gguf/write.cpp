#include "ullm/formats/gguf/write.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ullm/base/checked.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/encode_search.h"
#include "ullm/tensor/half.h"
#include "ullm/tensor/layout.h"
#include "ullm/tensor/type.h"

namespace ullm::gguf {
namespace {

constexpr uint32_t kVersion = 3;
constexpr size_t kRunValues = 4096;  // Whole blocks of any type.

uint64_t DataBytes(const PlannedTensor& tensor) {
  return StorageBytes(tensor.type, uint64_t{tensor.source.rows} * tensor.source.columns);
}

size_t PaddingAfter(uint64_t size, const Plan& plan) {
  return static_cast<size_t>(-size % plan.alignment);
}

// All that comes between the keys and the data.
std::vector<std::byte> TensorRecords(const Plan& plan) {
  Writer writer(plan.order);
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
  return std::move(writer).Release();
}

std::vector<std::byte> Header(const Plan& plan) {
  Writer writer(plan.order);
  writer.Append(AsBytes(kMagic));
  writer.Write(kVersion);
  writer.Write<uint64_t>(plan.tensors.size());
  writer.Write(plan.metadata.count());
  writer.Append(plan.metadata.bytes());
  writer.Append(TensorRecords(plan));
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

class DataWriter {
 public:
  DataWriter(const Plan& plan, const Sink& sink) : plan_(plan), sink_(sink) {}

  void Write(const PlannedTensor& tensor) {
    const size_t columns = tensor.source.columns;
    for (size_t row = 0; row < tensor.source.rows; ++row) {
      for (size_t first = 0; first < columns; first += kRunValues) {
        WriteRun(tensor, SourceRow(tensor, row), first, std::min(kRunValues, columns - first));
      }
    }
    Extend(PaddingAfter(DataBytes(tensor), plan_));
  }

  void Flush() {
    sink_(piece_);
    piece_.clear();
  }

 private:
  // The file's next `size` bytes, zero until they are filled.
  std::span<std::byte> Extend(size_t size) {
    if (piece_.size() >= kSinkPieceBytes) Flush();
    piece_.resize(piece_.size() + size);
    return std::span(piece_).last(size);
  }

  void WriteRun(const PlannedTensor& tensor, size_t row, size_t first, size_t count) {
    const Matrix& source = tensor.source;
    const std::span<std::byte> blocks = Extend(CheckedSize(StorageBytes(tensor.type, count)));
    if (tensor.type == source.type) {
      const size_t offset = row * RowBytes(source) + CheckedSize(StorageBytes(source.type, first));
      std::copy_n(source.data + offset, blocks.size(), blocks.begin());
      if (source.order != plan_.order) SwapBlocks(source.type, blocks);
      return;
    }
    const std::span<float> values = std::span(values_).first(count);
    DecodeRow(source, row, values, first);
    RequireHalfRange(tensor, row, values);
    if (CanRepackInt8(tensor)) {
      RepackInt8(source, row * source.columns + first, plan_.order, blocks);
    } else {
      EncoderOf(tensor.type)(values, plan_.order, blocks.data());
    }
  }

  const Plan& plan_;
  const Sink& sink_;
  std::vector<std::byte> piece_;
  std::vector<float> values_ = std::vector<float>(kRunValues);
};

}  // namespace

uint64_t SizeOf(const Plan& plan) {
  uint64_t size = Header(plan).size();
  for (const PlannedTensor& tensor : plan.tensors) {
    size += DataBytes(tensor) + PaddingAfter(DataBytes(tensor), plan);
  }
  return size;
}

void Write(const Plan& plan, const Sink& sink, const Substitute& substitute) {
  sink(Header(plan));
  DataWriter writer(plan, sink);
  for (PlannedTensor tensor : plan.tensors) {
    if (substitute) tensor.source = substitute(tensor);
    writer.Write(tensor);
  }
  writer.Flush();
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
