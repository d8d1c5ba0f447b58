// The tensor types, with all that is needed to read or swap one, and a matrix of weights.
#ifndef ULLM_TENSOR_TYPE_H_
#define ULLM_TENSOR_TYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ullm/base/bytes.h"

namespace ullm {

// An index into the table in type.cpp.
enum class TensorType : uint8_t {
  kF32,
  kF16,
  kBf16,
  kQ8_0,
  kQ4_0,
  kQ4_1,
  kQ5_0,
  kQ5_1,
  kIq4Nl,
  kIq4Xs,
  kQ2K,
  kQ3K,
  kQ4K,
  kQ5K,
  kQ6K,
  kInt8,  // llama2.c's v2: plain bytes, whose scales lie elsewhere. See Matrix.
};

inline constexpr size_t kTensorTypeCount = static_cast<size_t>(TensorType::kInt8) + 1;

constexpr bool IsQuantized(TensorType type) { return type > TensorType::kBf16; }

// A multi-byte number inside a block. A width of 0 marks an unused entry.
struct BlockField {
  uint8_t offset = 0;
  uint8_t width = 0;
  bool is_half = false;  // A half float, as opposed to packed bits or another float.
};

// Decodes whole blocks.
using DecodeFunction = void (*)(const std::byte* blocks, ByteOrder order, std::span<float> values);

struct TypeInfo {
  TensorType type;
  std::string_view name;  // As llama.cpp spells it: "Q4_K".
  std::optional<uint32_t> gguf_id;
  size_t block_values;
  size_t block_bytes;
  std::array<BlockField, 3> fields;
  DecodeFunction decode;
};

std::span<const TypeInfo> AllTypes();
const TypeInfo& InfoOf(TensorType type);

// Null if there is none. A name may be in either case.
const TypeInfo* FindType(std::string_view name);
const TypeInfo* FindGgufType(uint32_t id);

// The bytes that `values` take, which must be whole blocks. Overflow is an Error.
uint64_t StorageBytes(TensorType type, uint64_t values);

// Turns whole blocks into the other byte order.
void SwapBlocks(TensorType type, std::span<std::byte> blocks);

// A view of weights where they lie in a file, at any alignment. A row holds one output's weights,
// in whole blocks; a vector is a matrix of one row.
struct Matrix {
  TensorType type = TensorType::kF32;
  ByteOrder order = kNativeOrder;
  const std::byte* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;

  // kInt8 only: an F32 scale for every `group` values. Groups run on from one row into the next.
  const std::byte* scales = nullptr;
  size_t group = 0;

  uint64_t values() const { return uint64_t{rows} * columns; }
};

size_t RowBytes(const Matrix& matrix);
uint64_t StorageBytes(const Matrix& matrix);  // With any separate scales.

// Fills `values` from column `first` on. Both ends must lie on block boundaries.
void DecodeRow(const Matrix& matrix, size_t row, std::span<float> values, size_t first = 0);

}  // namespace ullm

#endif  // ULLM_TENSOR_TYPE_H_
