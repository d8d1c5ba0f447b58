#include "ullm/formats/huggingface/weights.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ullm/base/format.h"

namespace ullm::huggingface {
namespace {

// The name that a plain causal model gives a tensor. A multimodal model adds "language_model.", and
// one saved without its classifier drops "model.". Empty for a part of another network.
std::string UsualName(std::string_view name) {
  const size_t size = name.size();
  while (name.starts_with("model.") || name.starts_with("language_model.")) {
    name.remove_prefix(name.find('.') + 1);
  }
  const std::string_view part = name.substr(0, name.find('.'));
  if (part == "lm_head") return std::string(name);
  if (part == "vision_tower" || part == "multi_modal_projector") return {};
  const bool ours =
      name.size() < size || part == "layers" || part == "embed_tokens" || part == "norm";
  return ours && !name.ends_with("rotary_emb.inv_freq") ? "model." + std::string(name) : "";
}

// Granite 4's input_linear is the gate above the up matrix.
void SplitSharedMlp(const Shape& shape, std::vector<StoredTensor>& tensors) {
  const TensorIndex index(tensors);
  std::erase_if(tensors, [](const StoredTensor& tensor) {
    return tensor.name.ends_with("put_linear.weight");
  });
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const auto add = [&](Role role, const StoredTensor& source, Bytes data) {
      const Matrix outline = OutlineOf(role, shape);
      tensors.push_back({NameOf({role, layer}, Naming::kHuggingFace),
                         {outline.rows, outline.columns},
                         source.type,
                         data});
    };
    const auto get = [&](std::string_view end, size_t rows, size_t columns) -> const StoredTensor& {
      const StoredTensor& tensor =
          index.Get(Format("model.layers.{}.shared_mlp.{}_linear.weight", layer, end));
      RequireShape(tensor, rows, columns);
      return tensor;
    };
    const StoredTensor& input = get("input", 2 * shape.hidden, shape.dim);
    const StoredTensor& output = get("output", shape.dim, shape.hidden);
    add(Role::kGate, input, input.data.first(input.data.size() / 2));
    add(Role::kUp, input, input.data.last(input.data.size() / 2));
    add(Role::kDown, output, output.data);
  }
}

bool AreEqual(const Matrix& a, const Matrix& b) {
  return a.type == b.type && std::memcmp(a.data, b.data, a.rows * RowBytes(a)) == 0;
}

}  // namespace

void BindWeights(std::vector<StoredTensor> stored, bool tie_equal, Config& config) {
  Checkpoint& checkpoint = config.checkpoint;
  for (StoredTensor& tensor : stored) tensor.name = UsualName(tensor.name);
  std::erase_if(stored, [](const StoredTensor& tensor) { return tensor.name.empty(); });
  if (config.architecture->shared_mlp) SplitSharedMlp(checkpoint.shape, stored);

  const auto find = [&](Role role) {
    return std::ranges::find(stored, NameOf({role}, Naming::kHuggingFace), &StoredTensor::name);
  };
  const auto has = [&](Role role) { return find(role) != stored.end(); };
  const bool may_tie = config.tie_word_embeddings.value_or(!has(Role::kClassifier));
  if (may_tie && !has(Role::kEmbedding) && has(Role::kClassifier)) {
    find(Role::kClassifier)->name = NameOf({Role::kEmbedding}, Naming::kHuggingFace);
  }
  const bool tied = may_tie && !has(Role::kClassifier);

  const TensorIndex tensors(std::move(stored));
  const auto left_over =
      tensors.Bind(checkpoint, Naming::kHuggingFace, tied, config.architecture->tensors);
  if (!left_over.empty()) RefuseTensor(left_over.front());
  if (tie_equal && may_tie && !tied && AreEqual(checkpoint.embedding, checkpoint.classifier)) {
    checkpoint.classifier = checkpoint.embedding;
  }
}

}  // namespace ullm::huggingface
