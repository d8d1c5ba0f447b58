#include "ullm/formats/gguf/model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"

namespace ullm::gguf {
namespace {

// The keys that are both read and written. Each follows the architecture's name.
constexpr std::string_view kContext = ".context_length";
constexpr std::string_view kDim = ".embedding_length";
constexpr std::string_view kHidden = ".feed_forward_length";
constexpr std::string_view kLayers = ".block_count";
constexpr std::string_view kVocab = ".vocab_size";
constexpr std::string_view kTaps = ".shortconv.l_cache";
constexpr std::string_view kEmbeddingScale = ".embedding_scale";
constexpr std::string_view kResidualScale = ".residual_scale";
constexpr std::string_view kLogitScale = ".logit_scale";

constexpr std::string_view kHeads = ".attention.head_count";
constexpr std::string_view kKvHeads = ".attention.head_count_kv";
constexpr std::string_view kKeySize = ".attention.key_length";
constexpr std::string_view kValueSize = ".attention.value_length";
constexpr std::string_view kEpsilon = ".attention.layer_norm_rms_epsilon";
constexpr std::string_view kAttentionScale = ".attention.scale";
constexpr std::string_view kWindow = ".attention.sliding_window";
constexpr std::string_view kWindowPattern = ".attention.sliding_window_pattern";

constexpr std::string_view kRopeBase = ".rope.freq_base";
constexpr std::string_view kLocalRopeBase = ".rope.freq_base_swa";
constexpr std::string_view kRopeSize = ".rope.dimension_count";
constexpr std::string_view kRopeScaling = ".rope.scaling.type";
constexpr std::string_view kRopeFactor = ".rope.scaling.factor";
constexpr std::string_view kGraniteUsesRope = ".rope.scaling.finetuned";

// A size, which some converters repeat for each layer, with 0 for a layer that lacks the part.
std::optional<int64_t> FindSize(const Container& file, const std::string& key, bool may_lack) {
  std::vector<int64_t> sizes = file.FindIntegers(key);
  if (may_lack) std::erase(sizes, 0);
  if (sizes.empty()) return std::nullopt;
  if (std::ranges::adjacent_find(sizes, std::ranges::not_equal_to()) != sizes.end()) {
    RefuseUnsupported(Format("layers that differ in {}", key));
  }
  return sizes.front();
}

Shape ReadShape(const Container& file, const Architecture& architecture,
                const TensorIndex& tensors) {
  const bool lfm2 = architecture.has_convolutions();
  const auto find = [&](std::string_view end) {
    return FindSize(file, architecture.Key(end), lfm2 && end == kKvHeads);
  };
  const auto count = [&](std::string_view end) {
    return Required(find(end), architecture.Key(end));
  };
  const auto rows = [&](Role role) {
    const std::vector<uint64_t>& extents = tensors.Get(NameOf({role}, Naming::kGguf)).extents;
    return static_cast<int64_t>(extents.size() < 2 ? 1 : extents[extents.size() - 2]);
  };
  const Shape shape = ValidShape({
      .dim = count(kDim),
      .hidden = lfm2 ? rows(Role::kGate) : count(kHidden),  // LFM2's key may be the nominal width.
      .layers = count(kLayers),
      .heads = count(kHeads),
      .kv_heads = find(kKvHeads),
      .head_size = find(kKeySize),
      .vocab = find(kVocab).value_or(rows(Role::kEmbedding)),
      .context = count(kContext),
  });
  const auto head_size = static_cast<int64_t>(shape.head_size);
  if (const int64_t size = find(kValueSize).value_or(head_size); size != head_size) {
    RefuseUnsupported(Format("a value_length of {} beside keys of {}", size, head_size));
  }
  if (const int64_t size = find(kRopeSize).value_or(head_size); size != head_size) {
    RefuseUnsupported(Format("partial rotation (RoPE over {} of a head's {})", size, head_size));
  }
  if (lfm2) CheckConvolutions(shape, count(kTaps));
  return shape;
}

float ReadLinearFactor(const Container& file, const Architecture& architecture) {
  const std::string_view scaling =
      file.FindString(architecture.Key(kRopeScaling)).value_or("linear");
  if (scaling == "none") return 1;
  if (scaling != "linear") RefuseUnsupported(Format("the RoPE scaling {}", Quote(scaling)));
  const double factor =
      file.FindNumber(architecture.Key(kRopeFactor))
          .value_or(file.FindNumber(architecture.Key(".rope.scale_linear")).value_or(0));
  return factor == 0 ? 1 : ValidRopeFactor(factor);  // To llama.cpp, 0 means none.
}

void ReadRopes(const Container& file, const Architecture& architecture, const TensorIndex& tensors,
               Checkpoint& checkpoint) {
  Rope& rope = checkpoint.rope;
  rope.pairing = checkpoint.local_rope.pairing = architecture.gguf_pairing;
  rope.base = ValidRopeBase(file.FindNumber(architecture.Key(kRopeBase)).value_or(rope.base));
  rope.linear_factor = ReadLinearFactor(file, architecture);
  if (file.FindNumber(architecture.Key(".rope.scaling.attn_factor")).value_or(1) != 1) {
    RefuseUnsupported("a RoPE attn_factor");
  }
  if (const StoredTensor* tensor = tensors.Find(kRopeDivisorsTensor)) {
    rope.divisors.resize(checkpoint.shape.head_size / 2);
    const Matrix outline = {.rows = 1, .columns = rope.divisors.size()};
    DecodeRow(ViewOf(*tensor, outline, file.order()), 0, rope.divisors);
    for (const float divisor : rope.divisors) ValidRopeFactor(divisor);
  }
  if (architecture.local_rope_base != 0) {
    checkpoint.local_rope.base = ValidRopeBase(
        file.FindNumber(architecture.Key(kLocalRopeBase)).value_or(architecture.local_rope_base));
  }
}

Scales ReadScales(const Container& file, const Architecture& architecture, const Shape& shape) {
  const float implied = ImpliedAttentionScale(architecture, shape);
  if (architecture.gemma_scales) return {std::sqrt(static_cast<float>(shape.dim)), implied};
  if (!architecture.granite_scales) return {};
  const auto scale = [&](std::string_view end, float usual) {
    const std::string key = architecture.Key(end);
    const double value = file.FindNumber(key).value_or(0);
    return value == 0 ? usual : ValidScale(key, value);
  };
  return {.embedding = scale(kEmbeddingScale, 1),
          .attention = scale(kAttentionScale, implied),
          .residual = scale(kResidualScale, 1),
          .logit_divisor = scale(kLogitScale, 1)};
}

// GGUF has no key for the RoPE of a single layer, so the architecture decides.
LayerRope ImpliedRope(const Architecture& architecture, bool uses_rope, size_t layer,
                      bool windowed) {
  if (!uses_rope || IsEveryNth(layer, architecture.no_rope_period)) return LayerRope::kNone;
  return RopeOf(architecture, windowed);
}

// The pattern is a flag for each layer, or the period of the layers that have no window.
void ReadLayers(const Container& file, const Architecture& architecture, Checkpoint& checkpoint) {
  const size_t layers = checkpoint.shape.layers;
  const size_t window = ValidLength(architecture.Key(kWindow),
                                    file.FindInteger(architecture.Key(kWindow)).value_or(0));
  const auto for_each_layer = [&](std::string_view end) {
    std::vector<int64_t> list = file.FindIntegers(architecture.Key(end));
    if (list.size() > 1 && list.size() != layers) {
      FailCorrupt("its {} lists {} layers, but it has {}", architecture.Key(end), list.size(),
                  layers);
    }
    return list;
  };
  const std::vector<int64_t> pattern = for_each_layer(kWindowPattern);
  const std::vector<int64_t> kv_heads = for_each_layer(kKvHeads);
  const size_t period = pattern.empty() ? architecture.global_period
                                        : ValidLength(architecture.Key(kWindowPattern), pattern[0]);
  const bool uses_rope =
      !architecture.granite_scales || file.FindBoolean(architecture.Key(kGraniteUsesRope)) != false;
  for (size_t layer = 0; layer < layers; ++layer) {
    const bool windowed =
        window != 0 && (pattern.size() > 1 ? pattern[layer] != 0 : !IsEveryNth(layer, period));
    const bool convolution = !kv_heads.empty() && kv_heads[layer % kv_heads.size()] == 0;
    if (convolution && window != 0) RefuseUnsupported("convolutions beside a sliding window");
    checkpoint.layers.emplace_back().config = {
        ImpliedRope(architecture, uses_rope, layer, windowed), windowed ? window : 0, convolution};
  }
}

// Refuses a model that ullm cannot run, by the name of its architecture or of what it uses.
const Architecture& ReadArchitecture(const Container& file) {
  const std::string name(Required(file.FindString(key::kArchitecture), key::kArchitecture));
  // A Granite 4 that has only attention layers is called "granite", yet keeps Mamba's keys.
  if (file.FindInteger(name + ".ssm.state_size") && name != "granite") {
    RefuseUnsupported(kMambaLayers);
  }
  if (file.FindInteger(name + ".expert_count").value_or(0) != 0) RefuseUnsupported(kExperts);
  const Architecture& architecture = ArchitectureOfGguf(name);
  if (file.FindBoolean(name + ".attention.causal") == false) RefuseUnsupported(kNonCausalAttention);
  if (file.FindNumber(name + ".final_logit_softcapping").value_or(0) != 0) {
    RefuseUnsupported(Format("soft capping ({})", name + ".final_logit_softcapping"));
  }
  return architecture;
}

void WriteWindows(const Checkpoint& checkpoint, const Architecture& architecture,
                  Metadata& metadata) {
  const std::vector<LayerWeights>& layers = checkpoint.layers;
  const size_t window = checkpoint.widest_window();
  if (window == 0) return;
  metadata.AddCount(architecture.Key(kWindow), window);

  const auto has_period = [&](size_t period) {
    for (size_t i = 0; i < layers.size(); ++i) {
      if (IsEveryNth(i, period) != (layers[i].config.window == 0)) return false;
    }
    return true;
  };
  if (has_period(architecture.global_period)) return;
  // Older versions of llama.cpp read only a period.
  for (size_t period = 0; period <= layers.size(); ++period) {
    if (has_period(period)) return metadata.AddCount(architecture.Key(kWindowPattern), period);
  }
  Writer& flags =
      metadata.AddArray(architecture.Key(kWindowPattern), ValueType::kBool, layers.size());
  for (const LayerWeights& layer : layers) flags.Write<uint8_t>(layer.config.window != 0 ? 1 : 0);
}

void WriteRopes(const Checkpoint& checkpoint, const Architecture& architecture,
                Metadata& metadata) {
  const bool uses_rope =
      !architecture.granite_scales || checkpoint.layers.front().config.rope != LayerRope::kNone;
  const Rope& local = checkpoint.local_rope;
  const bool scales_local = local.linear_factor != 1 || !local.divisors.empty();
  for (size_t layer = 0; layer < checkpoint.layers.size(); ++layer) {
    const auto [rope, window, convolution] = checkpoint.layers[layer].config;
    if (rope != ImpliedRope(architecture, uses_rope, layer, window != 0) ||
        (rope == LayerRope::kLocal && scales_local)) {
      Fail(Fault::kUnsupported,
           "{}: a GGUF cannot describe the RoPE of its layer {}; run it without converting",
           checkpoint.path, layer);
    }
  }
  metadata.AddCount(architecture.Key(kRopeSize), checkpoint.shape.head_size);
  metadata.AddNumber(architecture.Key(kRopeBase), checkpoint.rope.base);
  if (checkpoint.rope.linear_factor != 1) {
    metadata.AddString(architecture.Key(kRopeScaling), "linear");
    metadata.AddNumber(architecture.Key(kRopeFactor), checkpoint.rope.linear_factor);
  }
  if (architecture.local_rope_base != 0) {
    metadata.AddNumber(architecture.Key(kLocalRopeBase), local.base);
  }
  if (!uses_rope) metadata.AddBoolean(architecture.Key(kGraniteUsesRope), false);
}

// Whether a tensor that has no Role would change the logits in llama.cpp. Others are harmless.
bool AffectsLogits(std::string_view name) {
  if (name == kRopeDivisorsTensor || name.ends_with(".attn_rot_embd")) return false;
  constexpr std::array<std::string_view, 4> kPrefixes = {"blk.", "token_embd", "output", "rope_"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

constexpr size_t kMaxParts = 1024;

std::string Suffix(size_t number, size_t count) {
  return Format("-{:05}-of-{:05}.gguf", number, count);
}

}  // namespace

void WriteSettings(const Checkpoint& checkpoint, Metadata& metadata) {
  const Architecture& architecture = ArchitectureOfGguf(checkpoint.architecture);
  const Shape& shape = checkpoint.shape;
  metadata.AddString(key::kArchitecture, architecture.gguf);
  if (!checkpoint.name.empty()) metadata.AddString(key::kName, checkpoint.name);
  if (!checkpoint.license.empty()) metadata.AddString(key::kLicense, checkpoint.license);
  metadata.AddCount(architecture.Key(kContext), shape.context);
  metadata.AddCount(architecture.Key(kDim), shape.dim);
  metadata.AddCount(architecture.Key(kHidden), shape.hidden);
  metadata.AddCount(architecture.Key(kLayers), shape.layers);
  metadata.AddCount(architecture.Key(kVocab), shape.vocab);
  metadata.AddCount(architecture.Key(kHeads), shape.heads);
  if (architecture.has_convolutions()) {
    metadata.AddCount(architecture.Key(kTaps), kConvTaps);
    Writer& counts = metadata.AddArray(architecture.Key(kKvHeads), ValueType::kI32, shape.layers);
    for (const LayerWeights& layer : checkpoint.layers) {
      counts.Write(static_cast<int32_t>(layer.config.convolution ? 0 : shape.kv_heads));
    }
  } else {
    metadata.AddCount(architecture.Key(kKvHeads), shape.kv_heads);
  }
  metadata.AddCount(architecture.Key(kKeySize), shape.head_size);
  metadata.AddCount(architecture.Key(kValueSize), shape.head_size);
  metadata.AddNumber(architecture.Key(kEpsilon), checkpoint.norm_epsilon);
  WriteRopes(checkpoint, architecture, metadata);
  WriteWindows(checkpoint, architecture, metadata);
  if (architecture.granite_scales) {
    const Scales& scales = checkpoint.scales;
    metadata.AddNumber(architecture.Key(kEmbeddingScale), scales.embedding);
    if (scales.attention) metadata.AddNumber(architecture.Key(kAttentionScale), *scales.attention);
    metadata.AddNumber(architecture.Key(kResidualScale), scales.residual);
    metadata.AddNumber(architecture.Key(kLogitScale), scales.logit_divisor);
  }
}

float ImpliedAttentionScale(const Architecture& architecture, const Shape& shape) {
  // llama.cpp recognises Gemma 3 27B, whose scale differs, by its number of layers.
  constexpr size_t kGemma27BLayers = 62;
  const bool is_27b = architecture.gemma_scales && shape.layers == kGemma27BLayers;
  const size_t size = is_27b ? std::max<size_t>(shape.dim / shape.heads, 1) : shape.head_size;
  return 1 / std::sqrt(static_cast<float>(size));
}

Checkpoint ReadCheckpoint(std::span<const Blob> parts, bool with_vocabulary) {
  const Container file(parts.front().bytes);
  if (const int64_t count = file.part_count(); std::cmp_not_equal(count, parts.size())) {
    Fail(Fault::kMalformed,
         "it is one of {} parts of a split GGUF; keep them in one folder, with their names as "
         "downloaded, from NAME-00001-of-{:05}.gguf on",
         count, count);
  }
  const Architecture& architecture = ReadArchitecture(file);
  Checkpoint checkpoint;
  checkpoint.owners.assign(parts.begin(), parts.end());
  for (const Blob& part : parts) checkpoint.gguf.push_back(part.bytes);
  std::vector<StoredTensor> stored = file.ReadTensors(std::span(checkpoint.gguf).subspan(1));
  if (stored.empty()) {
    Fail(Fault::kMalformed, "it has no tensors, only a vocabulary at most; give a model");
  }
  const TensorIndex tensors(std::move(stored));

  checkpoint.format = Format("GGUF v{}", file.version());
  checkpoint.name = file.FindString(key::kName).value_or("");
  checkpoint.architecture = architecture.gguf;
  checkpoint.order = file.order();
  checkpoint.shape = ReadShape(file, architecture, tensors);
  ReadRopes(file, architecture, tensors, checkpoint);
  checkpoint.activation = architecture.activation;
  checkpoint.scales = ReadScales(file, architecture, checkpoint.shape);
  checkpoint.norm_epsilon = ValidEpsilon(
      Required(file.FindNumber(architecture.Key(kEpsilon)), architecture.Key(kEpsilon)));
  ReadLayers(file, architecture, checkpoint);

  const bool tied = tensors.Find(NameOf({Role::kClassifier}, Naming::kGguf)) == nullptr;
  for (const std::string_view name :
       tensors.Bind(checkpoint, Naming::kGguf, tied, architecture.tensors)) {
    if (AffectsLogits(name)) RefuseTensor(name);
  }
  if (with_vocabulary && file.FindArray(key::kPieces, ValueType::kString) != nullptr) {
    checkpoint.vocabulary = ReadVocabulary(file, parts.front().owner);
    FitVocabulary(checkpoint.shape.vocab, checkpoint.vocabulary);
  }
  try {
    if (const Entry* tables = file.FindArray(key::kAcceleration, ValueType::kU8)) {
      checkpoint.acceleration =
          ReadAcceleration(tables->elements, checkpoint.shape.dim, checkpoint.shape.vocab);
    }
  } catch (const Error& error) {
    checkpoint.warnings.push_back(Format("its learnt tables are ignored: {}", error.what()));
  }
  return checkpoint;
}

std::vector<std::string> PartPaths(const std::string& path) {
  const size_t suffix_size = Suffix(1, 1).size();
  if (path.size() < suffix_size) return {path};
  const std::string stem = path.substr(0, path.size() - suffix_size);
  const std::string_view suffix = std::string_view{path}.substr(stem.size());
  const size_t number = ParseNumber<size_t>(suffix.substr(1, 5)).value_or(0);
  const size_t count = ParseNumber<size_t>(suffix.substr(10, 5)).value_or(0);
  if (suffix != Suffix(number, count) || number < 1 || number > count || count > kMaxParts) {
    return {path};
  }
  std::vector<std::string> paths;
  for (size_t i = 1; i <= count; ++i) paths.push_back(stem + Suffix(i, count));
  return paths;
}

void RequirePart(Bytes part, size_t index, Bytes first) {
  if (!HasMagic(part)) RefuseWrongFile(part);
  const Container container(part);
  const Container head(first);
  const auto agrees = [&](std::string_view key) {
    return container.FindInteger(key) == head.FindInteger(key);
  };
  if (container.FindInteger(key::kSplitIndex) != static_cast<int64_t>(index) ||
      !agrees(key::kSplitCount) || !agrees(key::kSplitTensors) ||
      container.order() != head.order()) {
    FailCorrupt("it is not part {} of this split GGUF", index + 1);
  }
  container.ReadTensors();
}

}  // namespace ullm::gguf
