#include "ullm/model/team.h"

#include "ullm/model/plan.h"

namespace ullm {
namespace {

// Whole cache lines, and an odd number of them for the same reason as in Activations.
size_t PreparedStride(const Kernels& kernels, size_t columns) {
  constexpr size_t kLine = 128;
  return (DivideUp(columns / kInputBlockValues * kernels.input_block_bytes, kLine) | 1) * kLine;
}

}  // namespace

Range Share::Of(Range whole, size_t unit) const {
  if (count == 1) return whole;
  const size_t units = DivideUp(whole.size(), unit);
  const auto cut = [&](size_t part) {
    return whole.begin + std::min(whole.size(), DivideUp(units * part, count) * unit);
  };
  return {cut(index), cut(index + 1)};
}

Team::Team(const Kernels& kernels, int threads, size_t batch, size_t widest, uint64_t scratch_bytes)
    : kernels_(&kernels), cache_line_(platform::Features().cache_line) {
  if (threads < 0 || threads > kMostThreads) {
    Fail(Fault::kArgument, "cannot use {} threads; the limit is {}", threads, kMostThreads);
  }
  if (threads == 0) threads = std::min(platform::CpuCount(), kMostThreads);
  scratch_.resize(static_cast<size_t>(platform::StartThreads(threads)));
  scratch_bytes = std::max<uint64_t>(scratch_bytes, ProductScratchBytes(widest));
  for (auto& scratch : scratch_) scratch = Buffer<std::byte>(scratch_bytes);
  for (auto& prepared : prepared_)
    prepared = Buffer<std::byte>(batch * PreparedStride(kernels, widest));
}

uint64_t Team::Prepare(const Activations& input, Range tokens,
                       std::span<const Projection> projections, size_t first_output) {
  constexpr uint64_t kMultipliesToQuantize = 8;
  std::array<Preparer, kMostProjections> preparers{};
  uint64_t multiplies = 0;
  for (size_t i = 0; i < projections.size(); ++i) {
    const auto [matrix, output] = projections[i];
    multiplies += uint64_t{matrix->rows} * matrix->columns * tokens.size();
    Product& product = products_[i];
    product = {.matrix = matrix,
               .first_row = 0,
               .end_row = matrix->rows,
               .tokens = tokens.size(),
               .input = reinterpret_cast<const std::byte*>(input[tokens.begin]),
               .input_stride = input.stride() * sizeof(float),
               .output = (*output)[first_output],
               .output_stride = output->stride(),
               .scratch = nullptr,
               .cache_line = cache_line_};

    const Preparer prepare = preparers[i] = PreparerFor(*kernels_, *matrix);
    if (prepare == nullptr) continue;
    const auto slot =
        static_cast<size_t>(std::ranges::find(preparers, prepare) - preparers.begin());
    std::byte* blocks = prepared_[slot].data();
    product.input = blocks;
    product.input_stride = PreparedStride(*kernels_, input.width());
    if (slot < i) continue;
    Run((tokens.size() - 1) * input.width() * kMultipliesToQuantize, [&](Share share) {
      const Range mine = share.Of({0, tokens.size()});
      for (size_t t = mine.begin; t < mine.end; ++t) {
        prepare(input[tokens.begin + t], input.width(), blocks + t * product.input_stride);
      }
    });
  }
  return multiplies;
}

void Team::MultiplyShare(Share share, size_t products) const {
  // Odd row groups go to the first threads. A third matrix is dealt from the other end to even that
  // out, since keys and values are narrow enough for it to show.
  const Share reversed = {share.count - 1 - share.index, share.count};
  for (size_t i = 0; i < products; ++i) {
    Product product = products_[i];
    const Range rows = (i == 2 ? reversed : share).Of({0, product.end_row}, kRowGroup);
    product.first_row = rows.begin;
    product.end_row = rows.end;
    product.scratch = scratch(share);
    if (rows.size() > 0) Multiply(*kernels_, product);
  }
}

}  // namespace ullm
