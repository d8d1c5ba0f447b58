#include "ullm/model/matmul.h"

#include "ullm/model/model.h"

namespace ullm {
namespace {

// Whole cache lines, and an odd number of them for the same reason as in Activations.
size_t QuantizedStride(const Kernels& kernels, size_t columns) {
  constexpr size_t kLine = 128;
  return (DivideUp(columns / kInputBlockValues * kernels.input_block_bytes, kLine) | 1) * kLine;
}

}  // namespace

Range Share::Slice(Range whole, size_t unit) const {
  if (count == 1) return whole;
  const size_t units = DivideUp(whole.size(), unit);
  const auto cut = [&](size_t part) {
    return whole.begin + std::min(whole.size(), DivideUp(units * part, count) * unit);
  };
  return {cut(index), cut(index + 1)};
}

ThreadPool::ThreadPool(const Kernels& kernels, int threads, uint64_t scratch_bytes)
    : kernels_(&kernels) {
  if (threads < 0 || threads > kMostThreads) {
    Fail(Fault::kArgument, "cannot use {} threads; the limit is {}", threads, kMostThreads);
  }
  if (threads == 0) threads = std::min(platform::CpuCount(), kMostThreads);
  scratch_.resize(static_cast<size_t>(platform::StartThreads(threads)));
  for (auto& scratch : scratch_) scratch = Buffer<std::byte>(scratch_bytes);
}

MatMul::MatMul(const ThreadPool& pool, size_t batch, size_t widest) : pool_(&pool) {
  for (auto& blocks : quantized_) {
    blocks = Buffer<std::byte>(batch * QuantizedStride(pool.kernels(), widest));
  }
}

uint64_t MatMul::Prepare(const Activations& input, Range tokens, Projections projections,
                         size_t first_output) {
  constexpr uint64_t kMultipliesToQuantize = 8;
  std::array<InputQuantizer, kMostProjections> quantizers{};
  uint64_t multiplies = 0;
  for (size_t i = 0; i < projections.size(); ++i) {
    const auto [matrix, output] = projections.begin()[i];
    multiplies += matrix->values() * tokens.size();
    Product& product = products_[i];
    product = {.matrix = matrix,
               .end_row = matrix->rows,
               .tokens = tokens.size(),
               .input = reinterpret_cast<const std::byte*>(input[tokens.begin]),
               .input_stride = input.stride() * sizeof(float),
               .output = (*output)[first_output],
               .output_stride = output->stride()};

    const InputQuantizer quantize = quantizers[i] = InputQuantizerFor(pool_->kernels(), *matrix);
    if (quantize == nullptr) continue;
    const auto first =
        static_cast<size_t>(std::ranges::find(quantizers, quantize) - quantizers.begin());
    std::byte* blocks = quantized_[first].data();
    product.input = blocks;
    product.input_stride = QuantizedStride(pool_->kernels(), input.width());
    if (first < i) continue;
    pool_->ParallelFor(
        (tokens.size() - 1) * input.width() * kMultipliesToQuantize, [&](Share share) {
          const Range mine = share.Slice({0, tokens.size()});
          for (size_t t = mine.begin; t < mine.end; ++t) {
            quantize(input[tokens.begin + t], input.width(), blocks + t * product.input_stride);
          }
        });
  }
  return multiplies;
}

void MatMul::MultiplyRows(Share share, size_t products) const {
  // Odd row groups go to the first threads. A third matrix is divided from the other end to even
  // that out, since keys and values are narrow enough for it to show.
  const Share reversed = {share.count - 1 - share.index, share.count};
  for (size_t i = 0; i < products; ++i) {
    Product product = products_[i];
    const Range rows = (i == 2 ? reversed : share).Slice({0, product.end_row}, kRowGroup);
    product.first_row = rows.begin;
    product.end_row = rows.end;
    if (rows.size() > 0) pool_->Multiply(product, share);
  }
}

}  // namespace ullm
