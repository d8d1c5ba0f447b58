#ifndef ULLM_MODEL_TEAM_H_
#define ULLM_MODEL_TEAM_H_

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "platform/platform.h"
#include "ullm/kernels/kernels.h"
#include "ullm/model/activations.h"

namespace ullm {

struct Range {
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
};

// One thread's place in a parallel region.
struct Share {
  size_t index;
  size_t count;

  // This thread's part of `whole`, cut at multiples of `unit`.
  Range Of(Range whole, size_t unit = 1) const;
};

// output = matrix . input, for each token.
struct Projection {
  const Matrix* matrix;
  const Activations* output;
};

// A session's threads, and the matrix products that they share out. Every output is computed by
// one thread in one fixed order, so results do not depend on how many there are.
class Team {
 public:
  static constexpr size_t kMostProjections = 3;

  // `threads` is as in SessionOptions. Each gets at least `scratch_bytes` of its own.
  Team(const Kernels& kernels, int threads, size_t batch, size_t widest, uint64_t scratch_bytes);

  int threads() const { return static_cast<int>(scratch_.size()); }
  std::byte* scratch(Share share) const { return scratch_[share.index].data(); }

  // Calls work(share) on as many threads as `multiplies` are worth.
  template <class Work>
  void Run(uint64_t multiplies, const Work& work) const {
    const auto count = static_cast<size_t>(
        std::clamp<uint64_t>(multiplies / kMultipliesForAThread, 1, scratch_.size()));
    // One thread or all: OpenMP would end those left out, and make them again for the next region.
    platform::parallel_for(count == 1 ? 1 : threads(), [&](int part) {
      const auto index = static_cast<size_t>(part);
      if (index < count) work(Share{index, count});
    });
  }

  // Applies every projection to `tokens` of one input, in one parallel region. Each thread takes
  // the same share of each matrix, and then calls finish(rows) with its rows of the first.
  // Token tokens.begin lands in row `first_output` of the outputs.
  template <class Finish>
  void Project(const Activations& input, Range tokens, std::span<const Projection> projections,
               size_t first_output, const Finish& finish) {
    const uint64_t multiplies = Prepare(input, tokens, projections, first_output);
    Run(multiplies, [&](Share share) {
      MultiplyShare(share, projections.size());
      finish(share.Of({0, projections[0].matrix->rows}, kRowGroup));
    });
  }

 private:
  // Waking a thread and waiting for it costs a few microseconds; less work than this is not worth
  // it.
  static constexpr uint64_t kMultipliesForAThread = 32 << 10;

  // Fills products_, quantising the input once for each form that they need. Returns their cost.
  uint64_t Prepare(const Activations& input, Range tokens, std::span<const Projection> projections,
                   size_t first_output);
  void MultiplyShare(Share share, size_t products) const;

  const Kernels* kernels_;
  size_t cache_line_;
  std::vector<Buffer<std::byte>> scratch_;
  std::array<Buffer<std::byte>, kMostProjections> prepared_;
  std::array<Product, kMostProjections> products_{};
};

}  // namespace ullm

#endif  // ULLM_MODEL_TEAM_H_
