// The reference decoders: each type's definition, written to be read. Kernels are tested against
// them. Use them through the table in type.h.
#ifndef ULLM_TENSOR_DECODE_H_
#define ULLM_TENSOR_DECODE_H_

#include <span>

#include "ullm/base/bytes.h"

namespace ullm {

void DecodeF32(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeF16(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeBf16(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ8_0(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ4_0(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ4_1(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ5_0(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ5_1(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeIq4Nl(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeIq4Xs(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ2K(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ3K(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ4K(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ5K(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeQ6K(const std::byte* blocks, ByteOrder order, std::span<float> values);
void DecodeInt8(const std::byte* blocks, ByteOrder order, std::span<float> values);

}  // namespace ullm

#endif  // ULLM_TENSOR_DECODE_H_
