#include "ullm/formats/huggingface/config.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/checks/validate.h"

namespace ullm::huggingface {
namespace {

// What transformers assumes where the file is silent.
constexpr int64_t kUsualContext = 2048;
constexpr double kUsualEpsilon = 1e-6;

void RefuseOtherModels(const Json& config) {
  // Mistral's differs from Llama's only in its sliding window, which is checked later.
  const auto type = Required(config.FindString("model_type"), "model_type");
  if (type != "llama" && type != "mistral")
    RefuseUnsupported(Format("the architecture {}", Quote(type)));
  const std::string_view activation = config.FindString("hidden_act").value_or("silu");
  if (activation != "silu" && activation != "swish") {
    RefuseUnsupported(Format("the activation {}", Quote(activation)));
  }
  for (const std::string_view bias : {"attention_bias", "mlp_bias"}) {
    if (config.FindBoolean(bias).value_or(false)) RefuseUnsupported(Format("biases ({})", bias));
  }
  if (config.FindInteger("num_local_experts").value_or(0) > 1)
    RefuseUnsupported("a mixture of experts");
  if (const Json& quantization = config["quantization_config"]; !quantization.is_null()) {
    Fail(Fault::kUnsupported,
         "its weights are quantised with {}, which ullm cannot run; download a GGUF, or the "
         "unquantised model",
         Quote(quantization.FindString("quant_method").value_or("quantization_config")));
  }
}

Shape ReadShape(const Json& config) {
  const auto count = [&](std::string_view key) { return Required(config.FindInteger(key), key); };
  return ValidShape({
      .dim = count("hidden_size"),
      .hidden = count("intermediate_size"),
      .layers = count("num_hidden_layers"),
      .heads = count("num_attention_heads"),
      .kv_heads = config.FindInteger("num_key_value_heads"),
      .head_size = config.FindInteger("head_dim"),
      .vocab = count("vocab_size"),
      .context = config.FindInteger("max_position_embeddings").value_or(kUsualContext),
  });
}

// Llama 3 slows the pairs that turn less than `low` times over the original context, leaves those
// that turn more than `high` times, and blends the two in between.
std::vector<float> Llama3Divisors(const Json& scaling, double base, size_t head_size) {
  const auto number = [&](std::string_view key) { return Required(scaling.FindNumber(key), key); };
  const double factor = ValidRopeFactor(number("factor"));
  const double low = ValidRopeFactor(scaling.FindNumber("low_freq_factor").value_or(1));
  const double high = ValidRopeFactor(scaling.FindNumber("high_freq_factor").value_or(4));
  const double context = scaling.FindNumber("original_max_position_embeddings").value_or(8192);

  std::vector<float> divisors;
  for (size_t i = 0; i < head_size; i += 2) {
    const double exponent = static_cast<double>(i) / static_cast<double>(head_size);
    const double turns = context / (2 * std::numbers::pi * std::pow(base, exponent));
    double kept = turns < low ? 0 : 1;
    if (turns >= low && turns < high) kept = (turns - low) / (high - low);
    divisors.push_back(ValidRopeFactor(1 / ((1 - kept) / factor + kept)));
  }
  return divisors;
}

Rope ReadRope(const Json& config, const Shape& shape) {
  // transformers 5 gathers into rope_parameters what was once spread over the file.
  const Json& scaling =
      config[config["rope_scaling"].is_null() ? "rope_parameters" : "rope_scaling"];
  if (!scaling.is_null() && scaling.object() == nullptr) {
    RefuseUnsupported(Format("the RoPE scaling {}", Quote(scaling.Dump())));
  }
  const auto setting = [&](std::string_view key, double usual) {
    const double outer = config.FindNumber(key).value_or(usual);
    return scaling.FindNumber(key).value_or(
        config["rope_parameters"].FindNumber(key).value_or(outer));
  };
  if (setting("partial_rotary_factor", 1) != 1) {
    RefuseUnsupported("partial rotation (partial_rotary_factor)");
  }

  Rope rope;
  rope.pairing = RopePairing::kHalves;
  rope.base = ValidRopeBase(setting("rope_theta", rope.base));
  const std::string_view type =
      scaling.FindString("rope_type").value_or(scaling.FindString("type").value_or("default"));
  if (type == "linear") {
    rope.linear_factor = ValidRopeFactor(Required(scaling.FindNumber("factor"), "factor"));
  } else if (type == "llama3") {
    rope.divisors = Llama3Divisors(scaling, rope.base, shape.head_size);
  } else if (type != "default") {
    RefuseUnsupported(Format("the RoPE scaling {}", Quote(type)));
  }
  return rope;
}

// From one id or a list of them. Configs often keep a default that their vocabulary lacks.
std::vector<Token> KnownTokens(const Json& ids, const Vocabulary& vocabulary) {
  std::vector<Token> tokens;
  for (const Json& element : ids.array() != nullptr ? *ids.array() : std::span(&ids, 1)) {
    const int64_t id = element.integer().value_or(kNoToken);
    if (id >= 0 && std::cmp_less(id, vocabulary.pieces.size())) {
      tokens.push_back(static_cast<Token>(id));
    }
  }
  return tokens;
}

}  // namespace

Checkpoint ReadConfig(const Json& config) {
  RefuseOtherModels(config);
  Checkpoint checkpoint;
  checkpoint.shape = ReadShape(config);
  checkpoint.rope = ReadRope(config, checkpoint.shape);
  checkpoint.norm_epsilon = ValidEpsilon(config.FindNumber("rms_norm_eps").value_or(kUsualEpsilon));
  if (config.FindBoolean("use_sliding_window").value_or(true)) {
    RefuseSlidingWindow(config.FindInteger("sliding_window"), checkpoint.shape);
  }
  return checkpoint;
}

void AddSpecialTokens(const Json& config, Vocabulary& vocabulary) {
  for (const Token bos : KnownTokens(config["bos_token_id"], vocabulary)) {
    if (vocabulary.bos == kNoToken) vocabulary.bos = bos;
  }
  std::vector<Token>& others = vocabulary.other_ends;
  for (const Token end : KnownTokens(config["eos_token_id"], vocabulary)) {
    if (vocabulary.eos == kNoToken) vocabulary.eos = end;
    others.push_back(end);
  }
  std::erase(others, vocabulary.eos);
  std::ranges::sort(others);
  others.erase(std::unique(others.begin(), others.end()), others.end());
}

}  // namespace ullm::huggingface
