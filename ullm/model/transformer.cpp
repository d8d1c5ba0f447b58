#include "ullm/model/transformer.h"

#include <algorithm>
#include <cmath>

namespace ullm {
namespace {

using enum Role;

// What work on one number costs, in multiplies of a matrix product, for deciding on threads.
constexpr uint64_t kNormCost = 4;
constexpr uint64_t kCacheCost = 32;
constexpr uint64_t kAttentionCost = 4;

// Queries and outputs, then scores.
uint64_t AttentionScratchBytes(const Shape& shape, size_t context) {
  const uint64_t floats = 2 * RoundUp(shape.head_size, kKvLanes) + RoundUp(context, kScorePadding);
  return kMostQueries * floats * sizeof(float);
}

[[noreturn]] void RefuseDamaged(const Model& model) {
  const std::string& path = model.checkpoint().path;
  Fail(Fault::kNumeric,
       "{}: it gives NaN or infinite logits, so its weights are damaged; download or convert it "
       "again",
       path.empty() ? "the model" : path);
}

}  // namespace

Transformer::Transformer(const Model& model, const RunOptions& options)
    : model_(model),
      weights_(&model.checkpoint()),
      shape_(model.shape()),
      plan_(PlanRun(model.checkpoint(), options)),
      kernels_(*plan_.kernels),
      attention_scale_(
          weights_->scales.attention.value_or(1 / std::sqrt(static_cast<float>(shape_.head_size)))),
      rope_(*weights_, plan_.batch),
      pool_(kernels_, options.threads,
            std::max<uint64_t>(AttentionScratchBytes(shape_, plan_.context),
                               ProductScratchBytes(plan_.widest))),
      matmul_(pool_, plan_.batch, plan_.widest),
      residual_(plan_.batch, shape_.dim),
      normed_(plan_.batch, shape_.dim),
      branch_(plan_.batch, shape_.dim),
      queries_(plan_.batch, shape_.query_width()),
      keys_(plan_.batch, shape_.kv_width()),
      values_(plan_.batch, shape_.kv_width()),
      attended_(plan_.batch, shape_.query_width()),
      gates_(plan_.batch, shape_.hidden),
      hidden_(plan_.batch, shape_.hidden),
      logits_(plan_.logit_batch, shape_.vocab),
      projected_(plan_.batch, 3 * shape_.dim),
      zeros_(shape_.dim) {
  for (const Blob& file : weights_->owners) {
    if (file.is_mapping) platform::PrefetchMapping(file.bytes.data(), file.bytes.size());
  }
}

void Transformer::Forward(std::span<const Extension> batch, const ForwardOptions& options) {
  for (size_t i = 0; i < batch.size() && !options.is_replay; ++i) Replay(*batch[i].cache);
  weights_ = options.weights != nullptr ? options.weights : &model_.checkpoint();
  const auto runs = [&](size_t stage) {
    return stage >= options.stages.begin && stage < options.stages.end;
  };
  Range all = {0, 0};
  for (const auto& [cache, tokens] : batch) {
    cache->CheckFits(tokens);
    for (size_t i = 0; i < tokens.size(); ++i, ++all.end) {
      rope_.SetPosition(all.end, cache->size() + i);
      if (runs(0)) {
        Embed(tokens[i], residual_[all.end]);
      } else {
        std::copy_n(options.residual + all.end * shape_.dim, shape_.dim, residual_[all.end]);
      }
    }
    cache->Append(tokens);
  }

  const Range wanted = {options.first_wanted, all.end};
  for (size_t i = 0; i < shape_.layers; ++i) {
    const Layer layer = {i, weights_->layers[i], model_.vectors(i)};
    const Range needed = i + 1 < shape_.layers ? all : wanted;
    if (runs(2 * i + 1) && layer.weights.config.convolution) {
      Convolve(layer, batch, all);
    } else if (runs(2 * i + 1)) {
      SelfAttention(layer, batch, all, needed, options.is_replay);
    }
    if (runs(2 * i + 2) && needed.size() > 0) FeedForward(layer, needed);
  }
  if (runs(2 * shape_.layers + 1) && wanted.size() > 0) {
    Normalize(residual_, model_.final_norm(), wanted, normed_);
  }

  for (size_t t = 0; t < all.end && options.residual != nullptr; ++t) {
    std::copy_n(residual_[t], shape_.dim, options.residual + t * shape_.dim);
  }
}

// Gives the convolution layers their inputs again, if the cache has lost them.
void Transformer::Replay(KvCache& cache) {
  const std::vector<Token> tokens = cache.TakeBackForReplay();
  for (size_t done = 0; done < tokens.size(); done += plan_.batch) {
    const size_t count = std::min(plan_.batch, tokens.size() - done);
    const Extension extension = {&cache, std::span(tokens).subspan(done, count)};
    Forward({&extension, 1}, {.first_wanted = count, .is_replay = true});
  }
}

// residual = embedding_scale * embedding[token]
void Transformer::Embed(Token token, float* out) const {
  const std::span values(out, shape_.dim);
  DecodeRow(weights_->embedding, static_cast<size_t>(token), values);
  if (const float scale = weights_->scales.embedding; scale != 1) {
    for (float& value : values) value *= scale;
  }
}

// branch = output . attend(query . n, key . n, value . n), where n = norm(residual)
void Transformer::SelfAttention(const Layer& layer, std::span<const Extension> batch, Range tokens,
                                Range wanted, bool is_replay) {
  const LayerWeights& weights = layer.weights;
  Normalize(residual_, layer.vectors[kAttentionNorm], tokens, normed_);
  const Projection query = {&weights[kQuery], &queries_};
  const Projection key = {&weights[kKey], &keys_};
  const Projection value = {&weights[kValue], &values_};
  if (wanted.begin > 0) matmul_.Project(normed_, {0, wanted.begin}, {key, value}, 0);
  if (wanted.size() > 0) matmul_.Project(normed_, wanted, {query, key, value}, wanted.begin);
  size_t row = 0;
  for (const auto& [cache, added] : batch) {
    const CachedRows cached = {{row, row + added.size()},
                               &cache->layer(layer.index),
                               cache->SlotOf(layer.index, cache->size() - added.size())};
    row = cached.tokens.end;
    if (!is_replay) CacheKeysAndValues(layer, cached);
    const Range queries = {std::max(cached.tokens.begin, wanted.begin), cached.tokens.end};
    if (queries.begin < queries.end) Attend(layer, cached, queries);
  }
  if (wanted.size() == 0) return;
  AddBranch(weights[kOutput], attended_, layer.vectors[kPostAttentionNorm], wanted);
}

// branch = conv_output . (c * convolve(b * z)), where (b, c, z) = conv_input . norm(residual)
void Transformer::Convolve(const Layer& layer, std::span<const Extension> batch, Range tokens) {
  Normalize(residual_, layer.vectors[kAttentionNorm], tokens, normed_);
  matmul_.Project(normed_, tokens, {{&layer.weights[kConvInput], &projected_}}, tokens.begin);
  const size_t dim = shape_.dim;
  size_t row = 0;
  for (const auto& [cache, added] : batch) {
    for (size_t token = cache->size() - added.size(); token < cache->size(); ++token, ++row) {
      const float* b = projected_[row];
      const float* c = b + dim;
      const float* z = c + dim;
      const float* oldest =
          token >= 2 ? cache->ConvolutionInputs(layer.index, token - 2) : zeros_.data();
      const float* previous =
          token >= 1 ? cache->ConvolutionInputs(layer.index, token - 1) : zeros_.data();
      float* now = cache->ConvolutionInputs(layer.index, token);
      float* out = attended_[row];
      const float* taps = layer.vectors[kConvKernel];
      for (size_t i = 0; i < dim; ++i, taps += kConvTaps) {
        const float input = now[i] = b[i] * z[i];
        out[i] = c[i] * (taps[0] * oldest[i] + taps[1] * previous[i] + taps[2] * input);
      }
    }
  }
  AddBranch(layer.weights[kConvOutput], attended_, nullptr, tokens);
}

// branch = down . (activation(gate . n) * (up . n)), where n = norm(residual)
void Transformer::FeedForward(const Layer& layer, Range tokens) {
  const LayerWeights& weights = layer.weights;
  Normalize(residual_, layer.vectors[kFfnNorm], tokens, normed_);
  const auto glu = weights_->activation == Activation::kSilu ? kernels_.swiglu : kernels_.geglu;
  const Projections projections = {{&weights[kGate], &gates_}, {&weights[kUp], &hidden_}};
  matmul_.Project(normed_, tokens, projections, tokens.begin, [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* hidden = hidden_[t] + rows.begin;
      glu(gates_[t] + rows.begin, hidden, rows.size(), hidden);
    }
  });
  AddBranch(weights[kDown], hidden_, layer.vectors[kPostFfnNorm], tokens);
}

// logits = classifier . norm(residual)
void Transformer::Logits(Range rows, const LogitsCallback& callback) {
  for (size_t first = rows.begin; first < rows.end; first += plan_.logit_batch) {
    const Range range = {first, std::min(rows.end, first + plan_.logit_batch)};
    matmul_.Project(normed_, range, {{&weights_->classifier, &logits_}}, 0);
    for (size_t i = 0; i < range.size(); ++i) {
      if (!std::isfinite(kernels_.peak(logits_[i], shape_.vocab))) RefuseDamaged(model_);
      callback(first + i, {logits_[i], shape_.vocab});
    }
  }
}

void Transformer::Normalize(const Activations& input, const float* gains, Range tokens,
                            const Activations& out) {
  pool_.ParallelFor((tokens.size() - 1) * shape_.dim * kNormCost, [&](Share share) {
    const Range mine = share.Slice(tokens);
    for (size_t t = mine.begin; t < mine.end; ++t) {
      kernels_.rms_norm(input[t], gains, shape_.dim, weights_->norm_epsilon, out[t]);
    }
  });
}

// residual += residual_scale * (matrix . input), with a norm of the product if there are gains
void Transformer::AddBranch(const Matrix& matrix, const Activations& input, const float* gains,
                            Range tokens) {
  const auto add = [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* residual = residual_[t] + rows.begin;
      kernels_.add_scaled(residual, branch_[t] + rows.begin, weights_->scales.residual, rows.size(),
                          residual);
    }
  };
  const Projections projection = {{&matrix, &branch_}};
  if (gains == nullptr) return matmul_.Project(input, tokens, projection, tokens.begin, add);
  matmul_.Project(input, tokens, projection, tokens.begin);
  Normalize(branch_, gains, tokens, branch_);
  add({0, shape_.dim});
}

// Works in place on the head at `offset` in `row`. Either vector may be null.
void Transformer::BiasAndNormalize(float* row, size_t offset, const float* bias,
                                   const float* gains) const {
  float* head = row + offset;
  if (bias != nullptr) kernels_.add_scaled(head, bias + offset, 1, shape_.head_size, head);
  if (gains != nullptr) {
    kernels_.rms_norm(head, gains, shape_.head_size, weights_->norm_epsilon, head);
  }
}

void Transformer::CacheKeysAndValues(const Layer& layer, const CachedRows& cached) {
  const Range tokens = cached.tokens;
  pool_.ParallelFor((tokens.size() - 1) * shape_.kv_width() * kCacheCost, [&](Share share) {
    auto* key = reinterpret_cast<float*>(pool_.scratch(share));
    auto* spare = reinterpret_cast<std::byte*>(key + RoundUp(shape_.head_size, kKvLanes));
    const Range heads = share.Slice({0, shape_.kv_heads});
    for (size_t head = heads.begin; head < heads.end; ++head) {
      const KvHead cache = cached.cache->Head(head);
      const size_t offset = head * shape_.head_size;
      for (size_t t = tokens.begin; t < tokens.end; ++t) {
        BiasAndNormalize(keys_[t], offset, layer.vectors[kKeyBias], layer.vectors[kKeyNorm]);
        BiasAndNormalize(values_[t], offset, layer.vectors[kValueBias], nullptr);
        rope_.Apply(layer.weights.config.rope, t, keys_[t] + offset, key);
        StoreKeyAndValue(kernels_, cache, cached.SlotOf(t), key, values_[t] + offset, spare);
      }
    }
  });
}

// The queries of one KV head are numbered token by token, and within a token head by head. Threads
// divide the list of all KV heads' queries, so their shares are equal even when KV heads are few.
void Transformer::Attend(const Layer& layer, const CachedRows& cached, Range tokens) {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t each = tokens.size() * group;
  const size_t length = cached.SlotOf(tokens.end);
  const uint64_t numbers = uint64_t{2} * tokens.size() * shape_.query_width() *
                           (length - WindowStart(length, layer.weights.config.window));
  pool_.ParallelFor(numbers * kAttentionCost, [&](Share share) {
    for (Range mine = share.Slice({0, shape_.kv_heads * each}); mine.size() > 0;) {
      const size_t count = std::min({mine.size(), each - mine.begin % each, kMostQueries});
      const size_t first = tokens.begin * group + mine.begin % each;
      AttendTogether(layer, cached, mine.begin / each, {first, first + count},
                     pool_.scratch(share));
      mine.begin += count;
    }
  });
}

void Transformer::AttendTogether(const Layer& layer, const CachedRows& cached, size_t kv_head,
                                 Range queries, std::byte* scratch) const {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t count = queries.size();
  const LayerConfig& config = layer.weights.config;
  const size_t start = WindowStart(cached.SlotOf(queries.begin / group) + 1, config.window);
  const size_t skipped = start - start % kScorePadding;
  const KvHead cache = cached.cache->Head(kv_head, skipped);
  auto* rotated = reinterpret_cast<float*>(scratch);
  float* outputs = rotated + count * cache.padded_size;

  std::array<size_t, kMostQueries> lengths;
  std::array<float*, kMostQueries> destinations;
  for (size_t q = 0; q < count; ++q) {
    const size_t token = (queries.begin + q) / group;
    const size_t offset = (kv_head * group + (queries.begin + q) % group) * cache.head_size;
    BiasAndNormalize(queries_[token], offset, layer.vectors[kQueryBias], layer.vectors[kQueryNorm]);
    rope_.Apply(config.rope, token, queries_[token] + offset, rotated + q * cache.padded_size);
    lengths[q] = cached.SlotOf(token) + 1 - skipped;
    destinations[q] = attended_[token] + offset;
  }
  kernels_.attend({.cache = cache,
                   .scale = attention_scale_,
                   .count = count,
                   .lengths = lengths.data(),
                   .queries = rotated,
                   .outputs = outputs,
                   .scores = outputs + count * cache.padded_size,
                   .window = config.window});
  for (size_t q = 0; q < count; ++q) {
    std::copy_n(outputs + q * cache.padded_size, cache.head_size, destinations[q]);
  }
}

const Activations& Transformer::rows(MatrixInput input) const {
  if (input == MatrixInput::kOutput) return attended_;
  return input == MatrixInput::kDown ? hidden_ : normed_;
}

void Transformer::Eval(KvCache& cache, std::span<const Token> tokens, size_t first_wanted,
                       const LogitsCallback& callback) {
  cache.CheckFits(tokens);
  const size_t before = cache.size();
  const std::vector<Token> added(tokens.begin(), tokens.end());  // They may lie in the cache.
  try {
    for (size_t done = 0; done < added.size(); done += plan_.batch) {
      const size_t count = std::min(plan_.batch, added.size() - done);
      const size_t wanted = std::clamp(first_wanted, done, done + count) - done;
      const Extension extension = {&cache, std::span(added).subspan(done, count)};
      Forward({&extension, 1}, {.first_wanted = wanted});
      Logits({wanted, count},
             [&](size_t i, std::span<const float> logits) { callback(done + i, logits); });
    }
  } catch (...) {
    cache.Truncate(before);
    throw;
  }
}

std::span<const float> Transformer::Eval(KvCache& cache, std::span<const Token> tokens) {
  if (tokens.empty()) Fail(Fault::kArgument, "there are no tokens to evaluate");
  std::span<const float> last;
  Eval(cache, tokens, tokens.size() - 1, [&](size_t, auto logits) { last = logits; });
  return last;
}

}  // namespace ullm
