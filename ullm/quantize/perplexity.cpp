#include "ullm/quantize/perplexity.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/generate/shortlist.h"

namespace ullm {
namespace {

class Mean {
 public:
  void Add(double value) {
    sum_ += value;
    sum_of_squares_ += value * value;
    ++count_;
  }

  size_t count() const { return count_; }
  double value() const { return sum_ / Divisor(count_); }
  double standard_error() const {
    const double variance = sum_of_squares_ / Divisor(count_) - value() * value();
    return count_ == 0 ? 0 : std::sqrt(std::max(variance, 0.0) / Divisor(count_ - 1));
  }

 private:
  static double Divisor(size_t count) { return static_cast<double>(std::max<size_t>(count, 1)); }

  double sum_ = 0;
  double sum_of_squares_ = 0;
  size_t count_ = 0;
};

class Scorer {
 public:
  Scorer(Transformer& transformer, Transformer* original)
      : transformer_(transformer),
        original_(original),
        cache_(transformer.NewCache()),
        predicted_(transformer.kernels()),
        expected_(transformer.kernels()) {
    if (transformer.model().checkpoint().acceleration.rank() > 0) shortlist_.emplace(transformer);
  }

  void ScoreChunk(std::span<const Token> chunk, const std::function<void(size_t)>& after_batch) {
    const size_t middle = chunk.size() / 2;
    const size_t last = chunk.size() - 1;  // It is scored, but predicts nothing.
    cache_.Truncate(0);
    if (original_ != nullptr) original_cache_ = original_->NewCache();
    for (size_t at = 0; at < last;) {
      const size_t count = std::min(transformer_.plan().batch, (at < middle ? middle : last) - at);
      const auto batch = chunk.subspan(at, count);
      if (at < middle) {
        transformer_.Feed(cache_, batch);
        if (original_cache_) original_->Feed(*original_cache_, batch);
      } else {
        ScoreBatch(batch, chunk.subspan(at + 1));
      }
      after_batch(at += count);
    }
  }

  Perplexity Result(size_t chunks) const {
    const double value = std::exp(loss_.value());
    return {.value = value,
            .standard_error = value * loss_.standard_error(),
            .chunks = chunks,
            .scored_tokens = loss_.count(),
            .kl_divergence = divergence_.value(),
            .kl_standard_error = divergence_.standard_error(),
            .same_top = same_top_.value(),
            .shortlist_loss = shortlist_ ? std::optional(lost_.value()) : std::nullopt};
  }

 private:
  void ScoreBatch(std::span<const Token> batch, std::span<const Token> next) {
    if (original_cache_) {
      original_logits_.resize(batch.size());
      original_->Eval(*original_cache_, batch, 0, [&](size_t index, std::span<const float> logits) {
        original_logits_[index].assign(logits.begin(), logits.end());
      });
    }
    transformer_.Eval(cache_, batch, 0, [&](size_t index, std::span<const float> logits) {
      predicted_.Assign(logits);
      loss_.Add(-predicted_.LogProbability(static_cast<size_t>(next[index])));
      if (shortlist_) lost_.Add(Lost(index, cache_.size() - batch.size() + index + 1, logits));
      if (original_ == nullptr) return;
      expected_.Assign(original_logits_[index]);
      divergence_.Add(predicted_.DivergenceFrom(expected_));
      same_top_.Add(predicted_.likeliest() == expected_.likeliest() ? 1 : 0);
    });
  }

  // For the batch's `row`, which is the last of the cache's first `length` tokens.
  double Lost(size_t row, size_t length, std::span<const float> logits) {
    shortlist_->Estimate({row, row + 1});
    const auto listed = shortlist_->Choose(row, cache_.tokens().first(length));
    const float top = logits[predicted_.likeliest()];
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

  Transformer& transformer_;
  Transformer* original_;
  KvCache cache_;
  std::optional<KvCache> original_cache_;
  std::vector<std::vector<float>> original_logits_;
  Distribution predicted_;
  Distribution expected_;
  Mean loss_;
  Mean divergence_;
  Mean same_top_;
  std::optional<Shortlist> shortlist_;
  Mean lost_;
};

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
  if (size < kShortestPerplexityChunk) {
    Fail(Fault::kArgument, "perplexity needs a context of {} or more, not {}",
         kShortestPerplexityChunk, size);
  }
  const size_t chunks = tokens.size() / size;
  if (chunks == 0) {
    Fail(Fault::kMalformed, "the text has {} tokens, and a chunk needs {}", tokens.size(), size);
  }

  const Vocabulary& vocabulary = transformer.model().vocabulary();
  Scorer scorer(transformer, original);
  for (size_t index = 0; index < chunks; ++index) {
    const auto text = tokens.subspan(index * size, size);
    std::vector<Token> chunk(text.begin(), text.end());
    if (vocabulary.add_bos && vocabulary.bos != kNoToken) chunk[0] = vocabulary.bos;
    scorer.ScoreChunk(chunk, [&](size_t done) {
      if (on_progress) on_progress(index * size + done, chunks * size, scorer.Result(index));
    });
  }
  return scorer.Result(chunks);
}

void RequireSameVocabulary(const Model& model, const Model& original) {
  if (original.shape().vocab != model.shape().vocab) {
    Fail(Fault::kMalformed, "it has {} tokens, and the model to compare with it has {}",
         original.shape().vocab, model.shape().vocab);
  }
  // Formats differ in how they spell special tokens and padding, so those are not compared.
  const std::vector<Piece>& ours = model.vocabulary().pieces;
  const std::vector<Piece>& theirs = original.vocabulary().pieces;
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    const bool normal = ours[i].kind == PieceKind::kNormal && theirs[i].kind == PieceKind::kNormal;
    if (normal && ours[i].text != theirs[i].text) {
      Fail(Fault::kMalformed, "its token {} is {}, and in the model to compare with it {}", i,
           Quote(theirs[i].text), Quote(ours[i].text));
    }
  }
}

}  // namespace ullm
