#include "ullm/quantize/workers.h"

#include <algorithm>

namespace ullm {

void Workers::Multiply(Task task, FloatRows left, FloatRows right, float* out,
                       size_t out_stride) const {
  if (right.stride == 0) {
    for (size_t i = 0; i < left.count; ++i) std::fill_n(out + i * out_stride, right.count, 0.0F);
    return;
  }
  const Matrix matrix = {.data = reinterpret_cast<const std::byte*>(right.data),
                         .rows = right.count,
                         .columns = right.stride};
  ullm::Multiply(kernels, {.matrix = &matrix,
                           .first_row = 0,
                           .end_row = right.count,
                           .tokens = left.count,
                           .input = reinterpret_cast<const std::byte*>(left.data),
                           .input_stride = left.stride * sizeof(float),
                           .output = out,
                           .output_stride = out_stride,
                           .scratch = pool.scratch(task),
                           .cache_line = platform::Features().cache_line});
}

}  // namespace ullm
