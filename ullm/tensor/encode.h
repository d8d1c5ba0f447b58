// The encoders that need no calibration. Q8_0, Q4_0, Q4_1, Q5_0 and Q5_1 round as ggml's do, and
// the other types search for their scales. All give the same bytes on every CPU.
#ifndef ULLM_TENSOR_ENCODE_H_
#define ULLM_TENSOR_ENCODE_H_

#include <span>

#include "ullm/base/bytes.h"
#include "ullm/tensor/type_id.h"

namespace ullm {

// Writes a run of whole blocks. The quantised types need finite values.
using Encoder = void (*)(std::span<const float> values, ByteOrder order, std::byte* blocks);

// Null if ullm only reads this type.
Encoder EncoderOf(TensorType type);

}  // namespace ullm

#endif  // ULLM_TENSOR_ENCODE_H_
