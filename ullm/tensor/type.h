// The table of tensor types: all that the rest of ullm needs to know to read or swap one.
#ifndef ULLM_TENSOR_TYPE_H_
#define ULLM_TENSOR_TYPE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ullm/base/bytes.h"
#include "ullm/tensor/type_id.h"

namespace ullm {

// A multi-byte number inside a block. A width of 0 marks an unused entry.
struct Field {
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
  std::array<Field, 3> fields;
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

}  // namespace ullm

#endif  // ULLM_TENSOR_TYPE_H_
