#ifndef ULLM_TENSOR_TYPE_ID_H_
#define ULLM_TENSOR_TYPE_ID_H_

#include <cstddef>
#include <cstdint>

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

}  // namespace ullm

#endif  // ULLM_TENSOR_TYPE_ID_H_
