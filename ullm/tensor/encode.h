// The encoders. They round as ggml's do, and give the same bytes on every CPU. Use them through the
// table in type.h. The quantised ones need finite values.
#ifndef ULLM_TENSOR_ENCODE_H_
#define ULLM_TENSOR_ENCODE_H_

#include <span>

#include "ullm/base/byte_order.h"

namespace ullm {

void EncodeF32(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeF16(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeQ8_0(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeQ4_0(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeQ4_1(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeQ5_0(std::span<const float> values, ByteOrder order, std::byte* blocks);
void EncodeQ5_1(std::span<const float> values, ByteOrder order, std::byte* blocks);

}  // namespace ullm

#endif  // ULLM_TENSOR_ENCODE_H_
