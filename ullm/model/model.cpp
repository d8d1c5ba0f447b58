#include "ullm/model/model.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/model/kv_cache.h"

namespace ullm {
namespace {

// A default context is the model's own, unless that is longer, or its cache larger, than this.
constexpr size_t kDefaultContext = 4096;
constexpr uint64_t kDefaultKvBytes = uint64_t{320} << 20;
constexpr size_t kShortestDefaultContext = 256;

// A batch's activations are read again for every few rows, so they should stay in the L2 cache.
constexpr size_t kBatchInputBytes = 384 << 10;
constexpr size_t kLogitBytes = 2 << 20;

bool IsQuantised(const Checkpoint& checkpoint) {
  return std::ranges::any_of(TensorsOf(checkpoint), [&](TensorId id) {
    using enum Role;
    return RoleSet{kQuery, kConvInput, kGate, kDown}.contains(id.role) &&
           IsQuantized(checkpoint[id].type);
  });
}

// Qwen 2's are far larger than the rest of a key, which 8 bits would then round away.
bool HasKeyBiases(const Checkpoint& checkpoint) {
  return std::ranges::any_of(checkpoint.layers, [](const LayerWeights& layer) {
    return layer[Role::kKeyBias].data != nullptr;
  });
}

size_t DefaultContext(const Checkpoint& checkpoint, KvType kv) {
  size_t context = std::min(checkpoint.shape.context, kDefaultContext);
  while (context > kShortestDefaultContext &&
         KvCache::Bytes(checkpoint, context, kv) > kDefaultKvBytes) {
    context /= 2;
  }
  return context;
}

size_t BatchFor(size_t budget, size_t token_bytes) {
  return std::clamp(std::bit_floor(budget / token_bytes), kSmallestBatch, kLargestBatch);
}

}  // namespace

Model::Model(Checkpoint checkpoint)
    : checkpoint_(std::move(checkpoint)), layers_(checkpoint_.layers.size()) {
  std::vector<TensorId> ids = TensorsOf(checkpoint_);
  std::erase_if(ids, [](TensorId id) { return !IsVector(id.role); });
  uint64_t floats = 0;
  for (const TensorId id : ids) floats += RoundUp(checkpoint_[id].values(), kRowGroup);
  storage_ = Buffer<float>(floats);

  float* next = storage_.data();
  for (const TensorId id : ids) {
    const Matrix& vector = checkpoint_[id];
    const std::span values(next, vector.rows * vector.columns);
    for (size_t row = 0; row < vector.rows; ++row) {
      DecodeRow(vector, row, values.subspan(row * vector.columns, vector.columns));
    }
    const float offset = IsNorm(id.role) ? checkpoint_.gain_offset : 0;
    const float divisor = IsInLayer(id.role) ? 1 : checkpoint_.scales.logit_divisor;
    if (offset != 0 || divisor != 1) {
      for (float& value : values) value = (value + offset) / divisor;
    }
    (IsInLayer(id.role) ? layers_[id.layer][id.role] : final_norm_) = next;
    next += RoundUp(values.size(), kRowGroup);
  }
}

std::optional<KvType> ChooseKvType(std::string_view name) {
  if (name == "auto") return std::nullopt;
  for (const KvType type : {KvType::kF32, KvType::kQ8}) {
    if (name == NameOf(type)) return type;
  }
  Fail(Fault::kArgument, "the KV cache's type is auto, f32 or q8, not {}", Quote(name));
}

RunPlan PlanRun(const Checkpoint& checkpoint, const RunOptions& options) {
  constexpr size_t kLongestContext = size_t{1} << 24;
  if (options.context > kLongestContext) {
    Fail(Fault::kArgument, "a context of {} is over the limit of {}", options.context,
         kLongestContext);
  }
  const Shape& shape = checkpoint.shape;
  const bool quantised = IsQuantised(checkpoint);

  RunPlan plan{};
  plan.kernels = options.kernels != nullptr ? options.kernels : AvailableKernels().front();
  plan.kv =
      options.kv.value_or(quantised && !HasKeyBiases(checkpoint) ? KvType::kQ8 : KvType::kF32);
  plan.context = options.context != 0 ? options.context : DefaultContext(checkpoint, plan.kv);
  plan.kv_bytes = KvCache::Bytes(checkpoint, plan.context, plan.kv);

  plan.widest = std::max({shape.dim, shape.hidden, shape.query_width()});
  const size_t input_bytes =
      quantised ? DivideUp(plan.widest, kInputBlockValues) * plan.kernels->input_block_bytes
                : plan.widest * sizeof(float);
  plan.batch = BatchFor(kBatchInputBytes, input_bytes);
  plan.logit_batch = std::min(plan.batch, BatchFor(kLogitBytes, shape.vocab * sizeof(float)));

  const bool convolves = std::ranges::any_of(
      checkpoint.layers, [](const LayerWeights& layer) { return layer.config.convolution; });
  const uint64_t floats = uint64_t{convolves ? 6U : 3U} * shape.dim +
                          uint64_t{2} * shape.query_width() + uint64_t{2} * shape.kv_width() +
                          uint64_t{2} * shape.hidden;
  plan.scratch_bytes =
      plan.batch * (floats * sizeof(float) + input_bytes) + uint64_t{shape.vocab} * sizeof(float);
  return plan;
}

}  // namespace ullm
