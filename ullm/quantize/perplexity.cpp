#include "ullm/quantize/perplexity.h"

#include <algorithm>
#include <cmath>

#include "ullm/base/error.h"
#include "ullm/generate/generation.h"

namespace ullm {
namespace {

class Mean {
 public:
  void Add(double value) {
    sum_ += value;
    sum_of_squares_ += value * value;
    ++count_;
  }

  double value() const { return sum_ / std::max(count_, 1.0); }
  double standard_error() const {
    const double variance = sum_of_squares_ / std::max(count_, 1.0) - value() * value();
    return std::sqrt(std::max(variance, 0.0) / std::max(count_ - 1, 1.0));
  }

 private:
  double sum_ = 0;
  double sum_of_squares_ = 0;
  double count_ = 0;
};

// The probability, with chat's temperature and min-p, of the tokens that are not `listed`.
double Lost(std::span<const Token> listed, std::span<const float> logits, float top) {
  const float floor = top + kChatSampling.temperature * std::log(kChatSampling.min_p);
  double lost = 0;
  double total = 0;
  for (size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] < floor) continue;
    const double weight = std::exp((logits[token] - top) / kChatSampling.temperature);
    total += weight;
    if (!std::ranges::binary_search(listed, static_cast<Token>(token))) lost += weight;
  }
  return lost / total;
}

}  // namespace

void Distribution::Assign(std::span<const float> logits) {
  logits_ = logits;
  probabilities_.resize(logits.size());
  kernels_->softmax(logits.data(), logits.size(), 1, probabilities_.data());
  // By way of the likeliest token, whose probability cannot have underflowed.
  likeliest_ = kernels_->argmax(logits.data(), logits.size());
  log_sum_ = logits[likeliest_] - std::log(double{probabilities_[likeliest_]});
}

double Distribution::DivergenceFrom(const Distribution& original) const {
  double sum = 0;
  for (size_t token = 0; token < logits_.size(); ++token) {
    sum +=
        original.probabilities_[token] * (original.LogProbability(token) - LogProbability(token));
  }
  return std::max(sum, 0.0);
}

Perplexity MeasurePerplexity(Transformer& transformer, std::span<const Token> tokens,
                             Transformer* original, const PerplexityProgress& on_progress) {
  const size_t size = transformer.plan().context;
  const size_t chunks = tokens.size() / size;
  if (size < kShortestPerplexityChunk) {
    Fail(Fault::kArgument, "perplexity needs a context of {} or more, not {}",
         kShortestPerplexityChunk, size);
  }
  if (chunks == 0) Fail(Fault::kMalformed, "{} tokens make no chunk of {}", tokens.size(), size);

  const Checkpoint& checkpoint = transformer.model().checkpoint();
  std::optional<Shortlist> shortlist;
  if (checkpoint.acceleration.rank() > 0) shortlist.emplace(transformer);
  Distribution predicted(transformer.kernels());
  Distribution expected(transformer.kernels());
  std::vector<std::vector<float>> original_logits(transformer.plan().batch);
  Mean loss;
  Mean divergence;
  Mean same_top;
  Mean lost;
  Perplexity result;
  for (; result.chunks < chunks; ++result.chunks) {
    const auto text = tokens.subspan(result.chunks * size, size);
    std::vector<Token> chunk(text.begin(), text.end());
    const Vocabulary& vocabulary = checkpoint.vocabulary;
    if (vocabulary.add_bos && vocabulary.bos != kNoToken) chunk[0] = vocabulary.bos;
    KvCache cache = transformer.NewCache();
    auto original_cache = original != nullptr ? std::optional(original->NewCache()) : std::nullopt;
    // The last token is scored, but predicts nothing.
    for (size_t at = 0; at + 1 < size; at = cache.size()) {
      const auto batch =
          std::span(chunk).subspan(at, std::min(original_logits.size(), size - 1 - at));
      const size_t first = std::max(size / 2, at) - at;
      if (original_cache) {
        original->Eval(*original_cache, batch, first, [&](size_t i, auto logits) {
          original_logits[i].assign(logits.begin(), logits.end());
        });
      }
      transformer.Eval(cache, batch, first, [&](size_t i, std::span<const float> logits) {
        predicted.Assign(logits);
        loss.Add(-predicted.LogProbability(static_cast<size_t>(chunk[at + i + 1])));
        ++result.scored_tokens;
        if (shortlist) {
          shortlist->Estimate({i, i + 1});
          lost.Add(Lost(shortlist->Choose(i, cache.tokens().first(at + i + 1)), logits,
                        logits[predicted.likeliest()]));
          result.shortlist_loss = lost.value();
        }
        if (!original_cache) return;
        expected.Assign(original_logits[i]);
        divergence.Add(predicted.DivergenceFrom(expected));
        same_top.Add(predicted.likeliest() == expected.likeliest() ? 1 : 0);
      });
      result.value = std::exp(loss.value());
      if (on_progress) on_progress(result.chunks * size + cache.size(), chunks * size, result);
    }
  }
  result.standard_error = result.value * loss.standard_error();
  result.kl_divergence = divergence.value();
  result.kl_standard_error = divergence.standard_error();
  result.same_top = same_top.value();
  return result;
}

}  // namespace ullm
