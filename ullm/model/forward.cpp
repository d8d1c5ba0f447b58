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

}  // namespace

ForwardPass::ForwardPass(const Model& model, const SessionPlan& plan, int threads)
    : model_(model),
      weights_(model.checkpoint()),
      shape_(model.shape()),
      kernels_(*plan.kernels),
      rotator_(weights_.rope, shape_.head_size, plan.batch),
      pool_(threads, std::max<uint64_t>(AttentionScratchBytes(shape_, plan.context),
                                        ProductScratchBytes(plan.widest))),
      matmul_(kernels_, pool_, plan.batch, plan.widest),
      residual_(plan.batch, shape_.dim),
      normed_(plan.batch, shape_.dim),
      update_(plan.batch, shape_.dim),
      queries_(plan.batch, shape_.query_width()),
      keys_(plan.batch, shape_.kv_width()),
      values_(plan.batch, shape_.kv_width()),
      attended_(plan.batch, shape_.query_width()),
      gates_(plan.batch, shape_.hidden),
      hidden_(plan.batch, shape_.hidden),
      logits_(plan.logit_batch, shape_.vocab) {}

void ForwardPass::Forward(std::span<const Token> tokens, KvCache& cache, size_t position,
                          size_t first_wanted) {
  position_ = position;
  rotator_.MoveTo(position, tokens.size());
  for (size_t t = 0; t < tokens.size(); ++t) {
    Embed(weights_.embedding, tokens[t], residual_[t]);
  }
  const Range all = {0, tokens.size()};
  for (size_t layer = 0; layer < shape_.layers; ++layer) {
    const Range wanted = layer + 1 < shape_.layers ? all : Range{first_wanted, all.end};
    SelfAttention(layer, weights_.layers[layer], cache, layer, all, wanted);
    if (wanted.size() > 0) FeedForward(layer, weights_.layers[layer], wanted);
  }
}

void ForwardPass::Embed(const Matrix& embedding, Token token, float* out) const {
  DecodeRow(embedding, static_cast<size_t>(token), {out, shape_.dim});
}

const Activations& ForwardPass::Classify(const Matrix& classifier, Range tokens) {
  Normalize(model_.final_gains(), tokens);
  const std::array<Projection, 1> projection = {{{&classifier, &logits_}}};
  matmul_.Project(normed_, tokens, projection, 0, [](Range) {});
  return logits_;
}

// residual += output . attend(query . n, key . n, value . n), where n = norm(residual)
void ForwardPass::SelfAttention(size_t layer, const LayerWeights& weights, const KvCache& cache,
                                size_t slot, Range tokens, Range wanted) {
  Normalize(model_.attention_gains(layer), tokens);
  const std::array<Projection, 3> projections = {
      {{&weights.query, &queries_}, {&weights.key, &keys_}, {&weights.value, &values_}}};
  const auto project = [&](Range range, std::span<const Projection> which) {
    if (range.size() > 0) matmul_.Project(normed_, range, which, range.begin, [](Range) {});
  };
  project({tokens.begin, wanted.begin}, std::span(projections).subspan(1));
  project(wanted, projections);
  CacheKeysAndValues(cache, slot, tokens);
  if (wanted.size() == 0) return;
  Attend(cache, slot, wanted);
  AddToResidual(weights.output, attended_, wanted);
}

// residual += down . (silu(gate . n) * (up . n)), where n = norm(residual)
void ForwardPass::FeedForward(size_t layer, const LayerWeights& weights, Range tokens) {
  Normalize(model_.ffn_gains(layer), tokens);
  const std::array<Projection, 2> projections = {
      {{&weights.gate, &gates_}, {&weights.up, &hidden_}}};
  matmul_.Project(normed_, tokens, projections, tokens.begin, [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* hidden = hidden_[t] + rows.begin;
      kernels_.swiglu(gates_[t] + rows.begin, hidden, rows.size(), hidden);
    }
  });
  AddToResidual(weights.down, hidden_, tokens);
}

void ForwardPass::Normalize(const float* gains, Range tokens) {
  pool_.ParallelFor((tokens.size() - 1) * shape_.dim * kNormCost, [&](Task task) {
    const Range mine = task.Slice(tokens);
    for (size_t t = mine.begin; t < mine.end; ++t) {
      kernels_.rms_norm(residual_[t], gains, shape_.dim, weights_.norm_epsilon, normed_[t]);
    }
  });
}

void ForwardPass::AddToResidual(const Matrix& matrix, const Activations& input, Range tokens) {
  const std::array<Projection, 1> projection = {{{&matrix, &update_}}};
  matmul_.Project(input, tokens, projection, tokens.begin, [&](Range rows) {
    for (size_t t = tokens.begin; t < tokens.end && rows.size() > 0; ++t) {
      float* residual = residual_[t] + rows.begin;
      kernels_.add(residual, update_[t] + rows.begin, rows.size(), residual);
    }
  });
}

void ForwardPass::CacheKeysAndValues(const KvCache& kv, size_t layer, Range tokens) {
  pool_.ParallelFor((tokens.size() - 1) * shape_.kv_width() * kCacheCost, [&](Task task) {
    auto* key = reinterpret_cast<float*>(pool_.scratch(task));
    auto* spare = reinterpret_cast<std::byte*>(key + RoundUp(shape_.head_size, kKvLanes));
    const Range heads = task.Slice({0, shape_.kv_heads});
    for (size_t head = heads.begin; head < heads.end; ++head) {
      const KvHead cache = kv.Head(layer, head);
      const size_t offset = head * shape_.head_size;
      for (size_t t = tokens.begin; t < tokens.end; ++t) {
        rotator_.Rotate(t, keys_[t] + offset, key);
        StoreKv(kernels_, cache, position_ + t, key, values_[t] + offset, spare);
      }
    }
  });
}

// The queries of one KV head are numbered token by token, and within a token head by head. Threads
// cut the list of all KV heads' queries, so they stay level even when KV heads are few.
void ForwardPass::Attend(const KvCache& kv, size_t layer, Range tokens) {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t each = tokens.size() * group;
  const uint64_t numbers =
      uint64_t{2} * tokens.size() * shape_.query_width() * (position_ + tokens.end);
  pool_.ParallelFor(numbers * kAttentionCost, [&](Task task) {
    for (Range mine = task.Slice({0, shape_.kv_heads * each}); mine.size() > 0;) {
      const size_t kv_head = mine.begin / each;
      const size_t count = std::min({mine.size(), each - mine.begin % each, kMostQueries});
      const size_t first = tokens.begin * group + mine.begin % each;
      AttendTogether(kv.Head(layer, kv_head), kv_head, {first, first + count}, pool_.scratch(task));
      mine.begin += count;
    }
  });
}

void ForwardPass::AttendTogether(const KvHead& cache, size_t kv_head, Range queries,
                                 std::byte* scratch) const {
  const size_t group = shape_.heads / shape_.kv_heads;
  const size_t count = queries.size();
  auto* rotated = reinterpret_cast<float*>(scratch);
  float* outputs = rotated + count * cache.padded_size;

  std::array<size_t, kMostQueries> lengths;
  std::array<float*, kMostQueries> destinations;
  for (size_t q = 0; q < count; ++q) {
    const size_t token = (queries.begin + q) / group;
    const size_t offset = (kv_head * group + (queries.begin + q) % group) * cache.head_size;
    rotator_.Rotate(token, queries_[token] + offset, rotated + q * cache.padded_size);
    lengths[q] = position_ + token + 1;
    destinations[q] = attended_[token] + offset;
  }
  kernels_.attend({.cache = cache,
                   .scale = 1 / std::sqrt(static_cast<float>(cache.head_size)),
                   .count = count,
                   .lengths = lengths.data(),
                   .queries = rotated,
                   .outputs = outputs,
                   .scores = outputs + count * cache.padded_size});
  for (size_t q = 0; q < count; ++q) {
    std::copy_n(outputs + q * cache.padded_size, cache.head_size, destinations[q]);
  }
}

}  // namespace ullm
