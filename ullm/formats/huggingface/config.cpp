// config.json and generation_config.json, read as transformers reads them.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/huggingface/folder.h"

namespace ullm::huggingface {
namespace {

using json::FindArray;
using json::FindBoolean;
using json::FindInteger;
using json::FindNumber;
using json::FindObject;
using json::FindString;
using json::Member;
using json::Value;

// Llama's defaults in transformers.
constexpr int64_t kDefaultContext = 2048;
constexpr double kDefaultEpsilon = 1e-6;
constexpr double kDefaultRopeBase = 1e4;

// The settings of the language model, which Gemma's multimodal folders nest.
Value TextConfig(const Value& file) {
  if (FindString(file, "model_type") != "gemma3") return file;
  Value text = FindObject(file, "text_config");
  text["model_type"] = "gemma3_text";
  for (const char* key : {"quantization_config", "tie_word_embeddings"}) {
    if (file.contains(key)) text[key] = Member(file, key);
  }
  return text;
}

void RefuseMambaAndExperts(const Value& config) {
  for (const Value& type : FindArray(config, "layer_types")) {
    if (type == "mamba" || type == "linear_attention") RefuseUnsupported(kMambaLayers);
  }
  for (const std::string_view key : {"num_local_experts", "num_experts", "n_routed_experts"}) {
    if (json::AsInteger(Member(config, key)) > 1) RefuseUnsupported(kExperts);
  }
}

void RefuseOtherFeatures(const Value& config, const Architecture& architecture) {
  const bool gelu = architecture.activation == Activation::kGeluTanh;
  const std::string_view activation =
      FindString(config, gelu ? "hidden_activation" : "hidden_act").value_or("silu");
  if (gelu ? activation != "gelu_pytorch_tanh" && activation != "gelu_new"
           : activation != "silu" && activation != "swish") {
    RefuseUnsupported(Format("the activation {}", Quote(activation)));
  }
  for (const std::string_view key : {"attention_bias", "mlp_bias", "conv_bias"}) {
    if (FindBoolean(config, key) == true && !architecture.tensors.contains(Role::kQueryBias)) {
      RefuseUnsupported(Format("biases ({})", key));
    }
  }
  for (const std::string_view key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (FindNumber(config, key)) RefuseUnsupported(Format("soft capping ({})", key));
  }
  if (FindBoolean(config, "is_causal") == false ||
      FindBoolean(config, "use_bidirectional_attention") == true) {
    RefuseUnsupported(kNonCausalAttention);
  }
  if (const Value& quantization = Member(config, "quantization_config"); !quantization.is_null()) {
    Fail(Fault::kUnsupported,
         "its weights are quantised with {}, which ullm cannot run; download a GGUF, or the "
         "unquantised model",
         Quote(FindString(quantization, "quant_method").value_or("quantization_config")));
  }
}

// LFM2 gives a nominal width, of which it takes two thirds.
int64_t AdjustedHidden(const Value& config, int64_t nominal) {
  const int64_t width = FindInteger(config, "block_ff_dim").value_or(nominal);
  if (FindBoolean(config, "block_auto_adjust_ff_dim") == false) return width;
  const auto shrunk = static_cast<int64_t>(2 * ValidLength("block_ff_dim", width) / 3);
  const auto multiplier = FindNumber(config, "block_ffn_dim_multiplier");
  if (!multiplier) return shrunk;
  ValidScale("block_ffn_dim_multiplier", *multiplier);
  const auto scaled = static_cast<int64_t>(*multiplier * static_cast<double>(shrunk));
  const int64_t step =
      std::clamp<int64_t>(FindInteger(config, "block_multiple_of").value_or(256), 1, kMaxHidden);
  return (scaled + step - 1) / step * step;
}

Shape ReadShape(const Value& config, const Architecture& architecture) {
  const auto count = [&](std::string_view key) { return Required(FindInteger(config, key), key); };
  const int64_t hidden =
      count(architecture.shared_mlp ? "shared_intermediate_size" : "intermediate_size");
  return ValidShape({
      .dim = count("hidden_size"),
      .hidden = architecture.has_convolutions() ? AdjustedHidden(config, hidden) : hidden,
      .layers = count("num_hidden_layers"),
      .heads = count("num_attention_heads"),
      .kv_heads = FindInteger(config, "num_key_value_heads"),
      .head_size = FindInteger(config, "head_dim"),
      .vocab = count("vocab_size"),
      .context = FindInteger(config, "max_position_embeddings").value_or(kDefaultContext),
  });
}

Scales ReadScales(const Value& config, const Architecture& architecture, const Shape& shape) {
  const auto scale = [&](std::string_view key) {
    return ValidScale(key, FindNumber(config, key).value_or(1));
  };
  if (architecture.granite_scales) {
    return {.embedding = scale("embedding_multiplier"),
            .attention = scale("attention_multiplier"),
            .residual = scale("residual_multiplier"),
            .logit_divisor = scale("logits_scaling")};
  }
  if (!architecture.gemma_scales) return {};
  return {.embedding = std::sqrt(static_cast<float>(shape.dim)),
          .attention = 1 / std::sqrt(scale("query_pre_attn_scalar"))};
}

// Llama 3 slows the pairs that turn less than `low` times over the original context, leaves those
// that turn more than `high` times, and blends the two in between.
std::vector<float> Llama3Divisors(const Value& scaling, double base, const Shape& shape) {
  const double factor = ValidRopeFactor(Required(FindNumber(scaling, "factor"), "factor"));
  const double low = ValidRopeFactor(FindNumber(scaling, "low_freq_factor").value_or(1));
  const double high = ValidRopeFactor(FindNumber(scaling, "high_freq_factor").value_or(4));
  const double context =
      FindNumber(scaling, "original_max_position_embeddings").value_or(shape.context);

  std::vector<float> divisors;
  for (size_t i = 0; i < shape.head_size; i += 2) {
    const double exponent = static_cast<double>(i) / static_cast<double>(shape.head_size);
    const double turns = context / (2 * std::numbers::pi * std::pow(base, exponent));
    double kept = turns < low ? 0 : 1;
    if (turns >= low && turns < high) kept = (turns - low) / (high - low);
    divisors.push_back(ValidRopeFactor(1 / ((1 - kept) / factor + kept)));
  }
  return divisors;
}

Rope ReadRope(const Value& parameters, double default_base, const Shape& shape) {
  Rope rope;
  rope.pairing = RopePairing::kHalves;
  rope.base = ValidRopeBase(FindNumber(parameters, "rope_theta").value_or(default_base));
  const std::string_view type = FindString(parameters, "rope_type")
                                    .value_or(FindString(parameters, "type").value_or("default"));
  if (type == "linear") {
    rope.linear_factor = ValidRopeFactor(Required(FindNumber(parameters, "factor"), "factor"));
  } else if (type == "llama3") {
    rope.divisors = Llama3Divisors(parameters, rope.base, shape);
  } else if (type != "default") {
    RefuseUnsupported(Format("the RoPE scaling {}", Quote(type)));
  }
  return rope;
}

// transformers 5 writes rope_parameters, for each type of layer if they differ. Earlier versions
// write rope_scaling, and the bases beside it.
void ReadRopes(const Value& config, const Architecture& architecture, Checkpoint& checkpoint) {
  const Value& scaling = FindObject(config, "rope_scaling");
  const Value& parameters = FindObject(config, "rope_parameters");
  Value global = scaling.empty() ? parameters : scaling;
  if (architecture.local_rope_base != 0) {
    global = FindObject(parameters, "full_attention");
    for (const char* key : {"rope_type", "type", "rope_theta", "factor", "low_freq_factor",
                            "high_freq_factor", "original_max_position_embeddings"}) {
      if (scaling.contains(key)) global[key] = Member(scaling, key);
    }
    const double base =
        FindNumber(config, "rope_local_base_freq").value_or(architecture.local_rope_base);
    checkpoint.local_rope =
        ReadRope(FindObject(parameters, "sliding_attention"), base, checkpoint.shape);
  }
  if (global.contains("full_attention")) RefuseUnsupported("a RoPE for each type of layer");
  constexpr std::string_view kPartial = "partial_rotary_factor";
  if (FindNumber(global, kPartial).value_or(FindNumber(config, kPartial).value_or(1)) != 1) {
    RefuseUnsupported(Format("partial rotation ({})", kPartial));
  }
  const double base = FindNumber(config, "rope_theta").value_or(kDefaultRopeBase);
  checkpoint.rope = ReadRope(global, base, checkpoint.shape);
}

// An element of a list that has one for each layer. Null if there is no such list.
const Value& OfLayer(const Value& config, std::string_view key, size_t layer) {
  const Value& list = FindArray(config, key);
  if (list.is_null()) return list;
  if (layer >= list.size()) {
    FailCorrupt("its {} lists only {} of its layers", key, list.size());
  }
  return list.at(layer);
}

size_t ReadPeriod(const Value& config, std::string_view key, size_t usual) {
  return usual == 0 ? 0 : ValidLength(key, FindInteger(config, key).value_or(usual));
}

bool HasRope(const Value& config, const Architecture& architecture, size_t layer) {
  if (architecture.shared_mlp) return FindString(config, "position_embedding_type") == "rope";
  if (architecture.no_rope_period == 0) return true;
  // Despite the name, 1 means that the layer has RoPE.
  const Value& listed = OfLayer(config, "no_rope_layers", layer);
  if (!listed.is_null()) return listed != 0 && listed != false;
  return !IsEveryNth(layer,
                     ReadPeriod(config, "no_rope_layer_interval", architecture.no_rope_period));
}

bool HasWindow(const Value& config, const Architecture& architecture, size_t layer) {
  if (architecture.windows == Windows::kNever) return false;
  if (const Value& type = OfLayer(config, "layer_types", layer); !type.is_null()) {
    if (type != "sliding_attention" && type != "full_attention" && type != "attention") {
      RefuseUnsupported(Format("the layer type {}", Quote(json::Dump(type))));
    }
    return type == "sliding_attention";
  }
  if (architecture.windows == Windows::kNonGlobal) {
    return !IsEveryNth(layer,
                       ReadPeriod(config, "sliding_window_pattern", architecture.global_period));
  }
  if (FindBoolean(config, "use_sliding_window") != true) return false;
  if (architecture.windows == Windows::kWithoutRope) return !HasRope(config, architecture, layer);
  return std::cmp_greater_equal(layer, FindInteger(config, "max_window_layers").value_or(0));
}

bool HasConvolution(const Value& config, size_t layer) {
  const Value& type = OfLayer(config, "layer_types", layer);
  if (type == "conv" || type == "full_attention") return type == "conv";
  if (!type.is_null()) RefuseUnsupported(Format("the layer type {}", Quote(json::Dump(type))));
  const Value& others = FindArray(config, "full_attn_idxs");
  return !others.is_null() && std::count(others.begin(), others.end(), layer) == 0;
}

LayerConfig ReadLayer(const Value& config, const Architecture& architecture, size_t layer) {
  constexpr std::string_view kWindow = "sliding_window";
  const bool windowed = HasWindow(config, architecture, layer);
  return {HasRope(config, architecture, layer) ? RopeOf(architecture, windowed) : LayerRope::kNone,
          windowed ? ValidLength(kWindow, FindInteger(config, kWindow).value_or(0)) : 0,
          architecture.has_convolutions() && HasConvolution(config, layer)};
}

// From one id or a list of them.
std::vector<int64_t> ReadIds(const Value& config, std::string_view key) {
  const Value& own = Member(config, key);
  std::vector<int64_t> ids;
  for (const Value& element : own.is_null() ? Member(Member(config, "text_config"), key) : own) {
    if (const auto id = json::AsInteger(element)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

Config ReadConfig(const Value& file) {
  Value config = TextConfig(file);
  RefuseMambaAndExperts(config);  // Ahead of the architecture, because it says more.
  const Architecture& architecture =
      ArchitectureOfModelType(Required(FindString(config, "model_type"), "model_type"));
  const Value defaults = json::Parse(AsBytes(architecture.defaults));
  for (const auto& [key, value] : defaults.items()) config.emplace(key, Value(value));
  RefuseMambaAndExperts(config);
  RefuseOtherFeatures(config, architecture);

  Checkpoint checkpoint;
  checkpoint.architecture = architecture.gguf;
  checkpoint.shape = ReadShape(config, architecture);
  ReadRopes(config, architecture, checkpoint);
  checkpoint.activation = architecture.activation;
  checkpoint.scales = ReadScales(config, architecture, checkpoint.shape);
  const bool lfm2 = architecture.has_convolutions();
  checkpoint.norm_epsilon = ValidEpsilon(
      FindNumber(config, lfm2 ? "norm_eps" : "rms_norm_eps").value_or(kDefaultEpsilon));
  if (lfm2) {
    CheckConvolutions(checkpoint.shape, FindInteger(config, "conv_L_cache").value_or(kConvTaps));
  }
  checkpoint.gain_offset = architecture.gemma_scales ? 1 : 0;
  for (size_t layer = 0; layer < checkpoint.shape.layers; ++layer) {
    checkpoint.layers.emplace_back().config = ReadLayer(config, architecture, layer);
  }
  const char* tie =
      lfm2 && config.contains("tie_embedding") ? "tie_embedding" : "tie_word_embeddings";
  return {&architecture, FindBoolean(config, tie), std::move(checkpoint)};
}

void AddFolderTokens(const std::string& folder, Vocabulary& vocabulary) {
  const Value config = ReadSettingsFile(JoinPath(folder, "config.json"));
  const Value generation_config = ReadSettingsFile(JoinPath(folder, "generation_config.json"));
  const auto is_known = [&](int64_t id) {
    return id >= 0 && std::cmp_less(id, vocabulary.pieces.size());
  };
  for (const Value* file : {&config, &generation_config}) {
    for (const int64_t id : ReadIds(*file, "bos_token_id")) {
      if (vocabulary.bos == kNoToken && is_known(id)) vocabulary.bos = static_cast<Token>(id);
    }
  }

  // transformers ignores config.json if generation_config.json has an end. A single id there is
  // then often a stale default, such as Llama's 2, so it must not end a reply at an ordinary token.
  std::vector<int64_t> ends = ReadIds(config, "eos_token_id");
  const std::vector<int64_t> preferred = ReadIds(generation_config, "eos_token_id");
  if (!preferred.empty() && ends.size() == 1 &&
      (!is_known(ends[0]) ||
       vocabulary.pieces[static_cast<size_t>(ends[0])].kind != PieceKind::kControl)) {
    ends.clear();
  }
  ends.insert(ends.end(), preferred.begin(), preferred.end());
  if (const auto odd = std::ranges::find_if_not(ends, is_known); odd != ends.end()) {
    vocabulary.warnings.push_back(Format("its eos_token_id {} is ignored, as it has only {} tokens",
                                         *odd, vocabulary.pieces.size()));
  }

  std::vector<Token>& others = vocabulary.other_ends;
  for (const int64_t id : ends) {
    if (!is_known(id)) continue;
    if (vocabulary.eos == kNoToken) vocabulary.eos = static_cast<Token>(id);
    others.push_back(static_cast<Token>(id));
  }
  std::erase(others, vocabulary.eos);
  std::ranges::sort(others);
  others.erase(std::unique(others.begin(), others.end()), others.end());
}

}  // namespace ullm::huggingface
