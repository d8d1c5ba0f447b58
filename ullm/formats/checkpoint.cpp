#include "ullm/formats/checkpoint.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"

namespace ullm {
namespace {

using enum Role;

// Each of a tensor's extents is one of a Shape's sizes.
using Extent = size_t (*)(const Shape&);
template <auto kSize, size_t kTimes = 1>
constexpr Extent kOf = [](const Shape& shape) { return kTimes * std::invoke(kSize, shape); };
constexpr Extent kOne = [](const Shape&) { return size_t{1}; };
constexpr Extent kTaps = [](const Shape&) { return kConvTaps; };
constexpr Extent kDim = kOf<&Shape::dim>;

struct Entry {
  Role role;
  std::string_view gguf;
  std::string_view hugging_face;
  Extent rows;
  Extent columns;
};

constexpr std::array<Entry, 22> kRegistry = {{
    {kEmbedding, "token_embd", "model.embed_tokens", kOf<&Shape::vocab>, kDim},
    {kAttentionNorm, "attn_norm", "input_layernorm", kOne, kDim},
    {kConvInput, "shortconv.in_proj", "conv.in_proj", kOf<&Shape::dim, 3>, kDim},
    {kConvKernel, "shortconv.conv", "conv.conv", kDim, kTaps},
    {kConvOutput, "shortconv.out_proj", "conv.out_proj", kDim, kDim},
    {kQuery, "attn_q", "self_attn.q_proj", kOf<&Shape::query_width>, kDim},
    {kKey, "attn_k", "self_attn.k_proj", kOf<&Shape::kv_width>, kDim},
    {kValue, "attn_v", "self_attn.v_proj", kOf<&Shape::kv_width>, kDim},
    {kQueryBias, "attn_q", "self_attn.q_proj", kOne, kOf<&Shape::query_width>},
    {kKeyBias, "attn_k", "self_attn.k_proj", kOne, kOf<&Shape::kv_width>},
    {kValueBias, "attn_v", "self_attn.v_proj", kOne, kOf<&Shape::kv_width>},
    {kQueryNorm, "attn_q_norm", "self_attn.q_norm", kOne, kOf<&Shape::head_size>},
    {kKeyNorm, "attn_k_norm", "self_attn.k_norm", kOne, kOf<&Shape::head_size>},
    {kOutput, "attn_output", "self_attn.o_proj", kDim, kOf<&Shape::query_width>},
    {kPostAttentionNorm, "post_attention_norm", "post_attention_layernorm", kOne, kDim},
    {kFfnNorm, "ffn_norm", "post_attention_layernorm", kOne, kDim},
    {kGate, "ffn_gate", "mlp.gate_proj", kOf<&Shape::hidden>, kDim},
    {kUp, "ffn_up", "mlp.up_proj", kOf<&Shape::hidden>, kDim},
    {kDown, "ffn_down", "mlp.down_proj", kDim, kOf<&Shape::hidden>},
    {kPostFfnNorm, "post_ffw_norm", "post_feedforward_layernorm", kOne, kDim},
    {kFinalNorm, "output_norm", "model.norm", kOne, kDim},
    {kClassifier, "output", "lm_head", kOf<&Shape::vocab>, kDim},
}};

// A model that has the role `in_model_with` gives `role` another name.
struct Alias {
  Role in_model_with;
  Role role;
  std::string_view name;
  Naming naming = Naming::kHuggingFace;
};

constexpr auto kAliases = std::to_array<Alias>({
    {kPostAttentionNorm, kFfnNorm, "pre_feedforward_layernorm"},
    {kConvInput, kAttentionNorm, "operator_norm"},
    {kConvInput, kQueryNorm, "self_attn.q_layernorm"},
    {kConvInput, kKeyNorm, "self_attn.k_layernorm"},
    {kConvInput, kOutput, "self_attn.out_proj"},
    {kConvInput, kFfnNorm, "ffn_norm"},
    {kConvInput, kGate, "feed_forward.w1"},
    {kConvInput, kUp, "feed_forward.w3"},
    {kConvInput, kDown, "feed_forward.w2"},
    {kConvInput, kFinalNorm, "model.embedding_norm"},
    {kConvInput, kFinalNorm, "token_embd_norm", Naming::kGguf},
});

static_assert(std::ranges::is_sorted(kRegistry, {}, &Entry::role));

const Entry& EntryOf(Role role) { return kRegistry[static_cast<size_t>(role)]; }

}  // namespace

std::vector<TensorId> TensorsOf(const Checkpoint& outline, bool tied, RoleSet optional) {
  std::vector<TensorId> ids = {{kEmbedding}};
  for (size_t layer = 0; layer < outline.layers.size(); ++layer) {
    const bool convolves = outline.layers[layer].config.convolution;
    for (const Entry& entry : kRegistry) {
      const bool is_attention = entry.role >= kQuery && entry.role <= kOutput;
      if (convolves ? is_attention : kConvolution.contains(entry.role)) continue;
      const bool present = !kOptionalRoles.contains(entry.role) || optional.contains(entry.role);
      if (IsInLayer(entry.role) && present) ids.push_back({entry.role, layer});
    }
  }
  ids.push_back({kFinalNorm});
  if (!tied) ids.push_back({kClassifier});
  return ids;
}

std::vector<TensorId> TensorsOf(const Checkpoint& checkpoint) {
  std::vector<TensorId> ids = TensorsOf(checkpoint, checkpoint.tied(), kOptionalRoles);
  std::erase_if(ids, [&](TensorId id) { return checkpoint[id].data == nullptr; });
  return ids;
}

std::string NameOf(TensorId id, Naming naming, RoleSet optional) {
  const bool gguf = naming == Naming::kGguf;
  std::string_view stem = gguf ? EntryOf(id.role).gguf : EntryOf(id.role).hugging_face;
  for (const Alias& alias : kAliases) {
    if (alias.role == id.role && alias.naming == naming && optional.contains(alias.in_model_with)) {
      stem = alias.name;
    }
  }
  if (!IsInLayer(id.role)) return Format("{}.weight", stem);
  return Format("{}.{}.{}.{}", gguf ? "blk" : "model.layers", id.layer, stem,
                kQkvBiases.contains(id.role) ? "bias" : "weight");
}

Matrix OutlineOf(Role role, const Shape& shape) {
  return {.rows = EntryOf(role).rows(shape), .columns = EntryOf(role).columns(shape)};
}

const Matrix& Checkpoint::operator[](TensorId id) const {
  if (IsInLayer(id.role)) return layers[id.layer][id.role];
  return id.role == kEmbedding ? embedding : id.role == kFinalNorm ? final_norm : classifier;
}

size_t Checkpoint::widest_window() const {
  size_t window = 0;
  for (const LayerWeights& layer : layers) window = std::max(window, layer.config.window);
  return window;
}

void Shape::Check(Token token) const {
  if (static_cast<size_t>(token) < vocab) return;
  Fail(Fault::kArgument, "there is no token {} in a vocabulary of {}", token, vocab);
}

uint64_t StoredTensor::bytes() const {
  return StorageBytes(
      type, std::accumulate(extents.begin(), extents.end(), uint64_t{1}, CheckedMultiply));
}

TensorIndex::TensorIndex(std::vector<StoredTensor> tensors) : tensors_(std::move(tensors)) {
  std::ranges::sort(tensors_, {}, &StoredTensor::name);
  const auto twin = std::ranges::adjacent_find(tensors_, {}, &StoredTensor::name);
  if (twin != tensors_.end()) {
    FailCorrupt("the tensor {} is repeated", Quote(twin->name));
  }
  // With overlapping tensors, a small file could describe a huge model.
  std::vector<const StoredTensor*> placed;
  for (const StoredTensor& tensor : tensors_) {
    if (!tensor.data.empty()) placed.push_back(&tensor);
  }
  std::ranges::sort(placed, {}, [](const StoredTensor* tensor) { return tensor->data.data(); });
  const auto first = std::ranges::adjacent_find(placed, [](const auto* a, const auto* b) {
    return std::ranges::greater()(a->data.data() + a->data.size(), b->data.data());
  });
  if (first != placed.end()) {
    FailCorrupt("the data of the tensors {} and {} overlap", Quote(first[0]->name),
                Quote(first[1]->name));
  }
}

const StoredTensor* TensorIndex::Find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tensors_, name, {}, &StoredTensor::name);
  return found != tensors_.end() && found->name == name ? &*found : nullptr;
}

const StoredTensor& TensorIndex::Get(std::string_view name) const {
  const StoredTensor* tensor = Find(name);
  if (tensor == nullptr) {
    FailCorrupt("the tensor {} is missing", Quote(name));
  }
  return *tensor;
}

std::vector<std::string_view> TensorIndex::Bind(Checkpoint& checkpoint, Naming naming, bool tied,
                                                RoleSet optional) const {
  std::vector<bool> bound(tensors_.size());
  for (const TensorId id : TensorsOf(checkpoint, tied, optional)) {
    const StoredTensor& tensor = Get(NameOf(id, naming, optional));
    checkpoint[id] = ViewOf(tensor, OutlineOf(id.role, checkpoint.shape), checkpoint.order);
    bound[static_cast<size_t>(&tensor - tensors_.data())] = true;
  }
  if (tied) checkpoint.classifier = checkpoint.embedding;

  std::vector<std::string_view> left_over;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!bound[i]) left_over.emplace_back(tensors_[i].name);
  }
  return left_over;
}

void RequireShape(const StoredTensor& tensor, size_t rows, size_t columns) {
  // Some writers add extents of 1. The last extent stays, since blocks lie along it.
  const auto squeeze = [](std::vector<uint64_t> extents) {
    if (extents.empty()) return extents;
    extents.erase(std::remove(extents.begin(), extents.end() - 1, 1), extents.end() - 1);
    return extents;
  };
  const std::vector<uint64_t> expected = squeeze({rows, columns});
  if (squeeze(tensor.extents) != expected) {
    FailCorrupt("the tensor {} has the shape [{}], but the model's sizes call for [{}]",
                Quote(tensor.name), Joined(tensor.extents, ", "), Joined(expected, ", "));
  }
}

Matrix ViewOf(const StoredTensor& tensor, Matrix outline, ByteOrder order) {
  RequireShape(tensor, outline.rows, outline.columns);
  outline.type = tensor.type;
  outline.order = order;
  outline.data = tensor.data.data();
  return outline;
}

void RefuseTensor(std::string_view name) {
  RefuseUnsupported(Format("the {} {}", name.ends_with(".bias") ? "bias" : "tensor", Quote(name)));
}

}  // namespace ullm
