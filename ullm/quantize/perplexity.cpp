#include "ullm/quantize/perplexity.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ullm/base/error.h"

namespace ullm {
namespace {

// Gathers the negative log-likelihoods of tokens.
class Scorer {
 public:
  explicit Scorer(const Kernels& kernels) : kernels_(&kernels) {}

  void Score(std::span<const float> logits, Token token) {
    probabilities_.resize(logits.size());
    kernels_->softmax(logits.data(), logits.size(), 1, probabilities_.data());
    // By way of the likeliest token, because this one's probability may have underflowed.
    const size_t best = kernels_->argmax(logits.data(), logits.size());
    const double loss =
        double{logits[best]} - logits[token] - std::log(double{probabilities_[best]});
    sum_ += loss;
    sum_of_squares_ += loss * loss;
    ++count_;
  }

  Perplexity Result(size_t chunks) const {
    if (count_ == 0) return {};
    const auto count = static_cast<double>(count_);
    const double mean = sum_ / count;
    const double variance = std::max(sum_of_squares_ / count - mean * mean, 0.0);
    const double value = std::exp(mean);
    return {value, value * std::sqrt(variance / std::max(count - 1, 1.0)), chunks, count_};
  }

 private:
  const Kernels* kernels_;
  std::vector<float> probabilities_;
  double sum_ = 0;
  double sum_of_squares_ = 0;
  size_t count_ = 0;
};

void ScoreChunk(Session& session, std::span<const Token> chunk, Scorer& scorer,
                const std::function<void(size_t done)>& after_batch) {
  const size_t middle = chunk.size() / 2;
  const size_t last = chunk.size() - 1;  // It is scored, but predicts nothing.
  session.Truncate(0);
  for (size_t at = 0; at < last;) {
    const size_t end = std::min(at + session.batch(), at < middle ? middle : last);
    const auto batch = chunk.subspan(at, end - at);
    if (at < middle) {
      session.Feed(batch);
    } else {
      session.EvalEach(batch, [&](size_t index, std::span<const float> logits) {
        scorer.Score(logits, chunk[at + index + 1]);
      });
    }
    at = end;
    after_batch(at);
  }
}

}  // namespace

Perplexity MeasurePerplexity(Session& session, std::span<const Token> tokens,
                             const PerplexityProgress& on_progress) {
  const size_t size = session.context();
  if (size < kShortestPerplexityChunk) {
    Fail(Fault::kArgument, "perplexity needs a context of {} or more, not {}",
         kShortestPerplexityChunk, size);
  }
  const size_t chunks = tokens.size() / size;
  if (chunks == 0) {
    Fail(Fault::kMalformed,
         "the text has {} tokens, and a chunk needs {}; use a longer text or a smaller context",
         tokens.size(), size);
  }

  const Vocabulary& vocabulary = session.model().vocabulary();
  Scorer scorer(session.kernels());
  for (size_t index = 0; index < chunks; ++index) {
    const auto original = tokens.subspan(index * size, size);
    std::vector<Token> chunk(original.begin(), original.end());
    if (vocabulary.add_bos && vocabulary.bos != kNoToken) chunk[0] = vocabulary.bos;
    ScoreChunk(session, chunk, scorer, [&](size_t done) {
      if (on_progress) on_progress(index * size + done, chunks * size, scorer.Result(index));
    });
  }
  return scorer.Result(chunks);
}

}  // namespace ullm
