#include "ullm/model/forward.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ullm {
namespace {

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

ForwardPass::ForwardPass(const Model& model, const SessionPlan& plan, int threads)
    : model_(model),
      weights_(model.checkpoint()),
      shape_(model.shape()),
      kernels_(*plan.kernels),
      logit_batch_(plan.logit_batch),
      attention_scale_(
          weights_.scales.attention.value_or(1 / std::sqrt(static_cast<float>(shape_.head_size)))),
      rope_(weights_, plan.batch),
      pool_(threads, std::max<uint64_t>(AttentionScratchBytes(shape_, plan.context),
                                        ProductScratchBytes(plan.widest))),
      matmul_(kernels_, pool_, plan.batch, plan.widest),
      residual_(plan.batch, shape_.dim),
      normed_(plan.batch, shape_.dim),
      branch_(plan.batch, shape_.dim),
      queries_(plan.batch, shape_.query_width()),
      keys_(plan.batch, shape_.kv_width()),
      values_(plan.batch, shape_.kv_width()),
      attended_(plan.batch, shape_.query_width()),
      gates_(plan.batch, shape_.hidden),
      hidden_(plan.batch, shape_.hidden),
      logits_(plan.logit_batch, shape_.vocab) {}

void ForwardPass::Forward(std::span<const Sequence> sequences, size_t count, size_t first_wanted,
                          const LogitsCallback& callback) {
  const Range all = {0, sequences.size() * count};
  for (size_t t = 0; t < all.end; ++t) {
    const Sequence& sequence = sequences[t / count];
    rope_.SetPosition(t, sequence.origins().last(count)[t % count].position);
    Embed(weights_.embedding, sequence.tokens().last(count)[t % count], residual_[t]);
  }
  std::array<Segment, kSmallestBatch> segments;
  for (size_t i = 0; i < shape_.layers; ++i) {
    for (size_t s = 0; s < sequences.size(); ++s) {
      const KvCache& cache = sequences[s].cache();
      segments[s] = {{s * count, (s + 1) * count},
                     &cache.layer(i),
                     cache.SlotOf(i, sequences[s].tokens().size() - count)};
    }
    const Layer layer = {weights_.layers[i], model_.vectors(i)};
    const Range wanted = i + 1 < shape_.layers ? all : Range{first_wanted, all.end};
    SelfAttention(layer, std::span(segments).first(sequences.size()), all, wanted);
    if (wanted.size() > 0) FeedForward(layer, wanted);
  }
  Classify(weights_.classifier, {first_wanted, all.end}, callback);
}

// residual = embedding_scale * embedding[token]
void ForwardPass::Embed(const Matrix& embedding, Token token, float* out) const {
  const std::span values(out, shape_.dim);
  DecodeRow(embedding, static_cast<size_t>(token), values);
  if (const float scale = weights_.scales.embedding; scale != 1) {
    for (float& value : values) value *= scale;
  }
}

// branch = output . attend(query . n, key . n, value . n), where n = norm(residual)
void ForwardPass::SelfAttention(const Layer& layer, std::span<const Segment> segments, Range tokens,
                                Range wanted) {
  const LayerWeights& weights = layer.weights;
  Normalize(residual_, layer.vectors.attention_norm, tokens, normed_);
  const std::array<Projection, 3> projections = {
      {{&weights.query, &queries_}, {&weights.key, &keys_}, {&weights.value, &values_}}};
  const auto project = [&](Range range, std::span<const Projection> which) {
    if (range.size() > 0) matmul_.Project(normed_, range, which, range.begin, [](Range) {});
  };
  project({tokens.begin, wanted.begin}, std::span(projections).subspan(1));
  project(wanted, projections);
  for (const Segment& segment : segments) {
    CacheKeysAndValues(layer, segment);
    const Range queries = {std::max(segment.tokens.begin, wanted.begin), segment.tokens.end};
    if (queries.begin < queries.end) Attend(layer, segment, queries);
  }
  if (wanted.size() == 0) return;
  AddBranch(weights.output, attended_, layer.vectors.post_attention_norm, wanted);
}

// branch = down . (activation(gate . n) * (up . n)), where n = norm(residual)
void ForwardPass::FeedForward(const Layer& layer, Range tokens) {
  const LayerWeights& weights = layer.weights;
  Normalize(residual_, layer.vectors.ffn_norm, tokens, normed_);
  const auto glu = weights_.activation == Activation::kSilu ? kernels_.swiglu : kernels_.geglu;
  const std::array<Projection, 2> projections = {
      {{&weights.gate, &gates_}, {&weights.up, &hidden_}}};
  matmul_.Project(normed_, tokens, projections, tokens.begin, [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* hidden = hidden_[t] + rows.begin;
      glu(gates_[t] + rows.begin, hidden, rows.size(), hidden);
    }
  });
  AddBranch(weights.down, hidden_, layer.vectors.post_ffn_norm, tokens);
}

// logits = classifier . norm(residual)
void ForwardPass::Classify(const Matrix& classifier, Range tokens, const LogitsCallback& callback) {
  const std::array<Projection, 1> projection = {{{&classifier, &logits_}}};
  for (size_t first = tokens.begin; first < tokens.end; first += logit_batch_) {
    const Range range = {first, std::min(tokens.end, first + logit_batch_)};
    Normalize(residual_, model_.final_norm(), range, normed_);
    matmul_.Project(normed_, range, projection, 0, [](Range) {});
    for (size_t i = 0; i < range.size(); ++i) {
      if (!std::isfinite(kernels_.peak(logits_[i], shape_.vocab))) RefuseDamaged(model_);
      callback(first + i, {logits_[i], shape_.vocab});
    }
  }
}

void ForwardPass::Normalize(const Activations& input, const float* gains, Range tokens,
                            const Activations& out) {
  pool_.ParallelFor((tokens.size() - 1) * shape_.dim * kNormCost, [&](Task task) {
    const Range mine = task.Slice(tokens);
    for (size_t t = mine.begin; t < mine.end; ++t) {
      kernels_.rms_norm(input[t], gains, shape_.dim, weights_.norm_epsilon, out[t]);
    }
  });
}

// residual += residual_scale * (matrix . input), with a norm of the product if there are gains
void ForwardPass::AddBranch(const Matrix& matrix, const Activations& input, const float* gains,
                            Range tokens) {
  const auto add = [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* residual = residual_[t] + rows.begin;
      kernels_.add_scaled(residual, branch_[t] + rows.begin, weights_.scales.residual, rows.size(),
                          residual);
    }
  };
  const std::array<Projection, 1> projection = {{{&matrix, &branch_}}};
  if (gains == nullptr) return matmul_.Project(input, tokens, projection, tokens.begin, add);
  matmul_.Project(input, tokens, projection, tokens.begin, [](Range) {});
  Normalize(branch_, gains, tokens, branch_);
  add({0, shape_.dim});
}

// Works in place on the head at `offset` in `row`. Either vector may be null.
void ForwardPass::BiasAndNormalize(float* row, size_t offset, const float* bias,
                                   const float* gains) const {
  float* head = row + offset;
  if (bias != nullptr) kernels_.add(head, bias + offset, shape_.head_size, head);
  if (gains != nullptr) {
    kernels_.rms_norm(head, gains, shape_.head_size, weights_.norm_epsilon, head);
  }
}

void ForwardPass::CacheKeysAndValues(const Layer& layer, const Segment& segment) {
  const Range tokens = segment.tokens;
  pool_.ParallelFor((tokens.size() - 1) * shape_.kv_width() * kCacheCost, [&](Task task) {
    auto* key = reinterpret_cast<float*>(pool_.scratch(task));
    auto* spare = reinterpret_cast<std::byte*>(key + RoundUp(shape_.head_size, kKvLanes));
    const Range heads = task.Slice({0, shape_.kv_heads});
    for (size_t head = heads.begin; head < heads.end; ++head) {
      const KvHead cache = segment.cache->Head(head);
      const size_t offset = head * shape_.head_size;
      for (size_t t = tokens.begin; t < tokens.end; ++t) {
        BiasAndNormalize(keys_[t], offset, layer.vectors.key_bias, layer.vectors.key_norm);
        BiasAndNormalize(values_[t], offset, layer.vectors.value_bias, nullptr);
        rope_.Apply(layer.weights.config.rope, t, keys_[t] + offset, key);
        StoreKey(kernels_, cache, segment.SlotOf(t), key, spare);
        StoreValue(kernels_, cache, segment.SlotOf(t), values_[t] + offset, spare);
      }
    }
  });
}

// The queries of one KV head are numbered token by token, and within a token head by head. Threads
// divide the list of all KV heads' queries, so their shares are equal even when KV heads are few.
void ForwardPass::Attend(const Layer& layer, const Segment& segment, Range tokens) {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t each = tokens.size() * group;
  const size_t length = segment.SlotOf(tokens.end);
  const uint64_t numbers = uint64_t{2} * tokens.size() * shape_.query_width() *
                           (length - WindowStart(length, layer.weights.config.window));
  pool_.ParallelFor(numbers * kAttentionCost, [&](Task task) {
    for (Range mine = task.Slice({0, shape_.kv_heads * each}); mine.size() > 0;) {
      const size_t count = std::min({mine.size(), each - mine.begin % each, kMostQueries});
      const size_t first = tokens.begin * group + mine.begin % each;
      AttendTogether(layer, segment, mine.begin / each, {first, first + count},
                     pool_.scratch(task));
      mine.begin += count;
    }
  });
}

void ForwardPass::AttendTogether(const Layer& layer, const Segment& segment, size_t kv_head,
                                 Range queries, std::byte* scratch) const {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t count = queries.size();
  const LayerConfig& config = layer.weights.config;
  const size_t start = WindowStart(segment.SlotOf(queries.begin / group) + 1, config.window);
  const size_t skipped = start - start % kScorePadding;
  const KvHead cache = segment.cache->Head(kv_head, skipped);
  auto* rotated = reinterpret_cast<float*>(scratch);
  float* outputs = rotated + count * cache.padded_size;

  std::array<size_t, kMostQueries> lengths;
  std::array<float*, kMostQueries> destinations;
  for (size_t q = 0; q < count; ++q) {
    const size_t token = (queries.begin + q) / group;
    const size_t offset = (kv_head * group + (queries.begin + q) % group) * cache.head_size;
    BiasAndNormalize(queries_[token], offset, layer.vectors.query_bias, layer.vectors.query_norm);
    rope_.Apply(config.rope, token, queries_[token] + offset, rotated + q * cache.padded_size);
    lengths[q] = segment.SlotOf(token) + 1 - skipped;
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

}  // namespace ullm
