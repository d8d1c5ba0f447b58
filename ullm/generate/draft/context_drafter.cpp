#include <algorithm>
#include <array>

#include "ullm/generate/draft/drafter.h"

namespace ullm {
namespace {

class ContextDrafter final : public Drafter {
 public:
  // A scan from the end, so that the latest of equal matches wins. It takes a few cycles for each
  // token of the context, and so needs no index.
  std::optional<Guess> Next(std::span<const Token> text) override {
    size_t best_length = 0;
    size_t best_end = 0;
    for (size_t end = text.size() - 1; end > best_length && best_length < kLengths.back(); --end) {
      const size_t most = std::min(end, kLengths.back());
      size_t length = 0;
      while (length < most && text[end - 1 - length] == text[text.size() - 1 - length]) ++length;
      if (length > best_length) {
        best_length = length;
        best_end = end;
      }
    }
    if (best_length == 0) return std::nullopt;
    const auto level = std::ranges::upper_bound(kLengths, best_length) - kLengths.begin() - 1;
    return Guess{text[best_end], static_cast<size_t>(level)};
  }

  float Prior(size_t confidence) const override { return kPriors[confidence]; }
  float cost() const override { return 0; }

 private:
  // The shortest match of each confidence level.
  static constexpr std::array<size_t, kConfidenceLevels> kLengths = {1, 2, 3, 4, 6, 8, 12, 16};
  static constexpr std::array<float, kConfidenceLevels> kPriors = {0.12F, 0.3F,  0.45F, 0.65F,
                                                                   0.75F, 0.85F, 0.9F,  0.95F};
};

}  // namespace

std::unique_ptr<Drafter> MakeContextDrafter() { return std::make_unique<ContextDrafter>(); }

}  // namespace ullm
