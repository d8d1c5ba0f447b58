#include "ullm/formats/architecture.h"

#include <algorithm>
#include <array>

#include "ullm/formats/checks.h"

namespace ullm {
namespace {

constexpr std::string_view kMistralDefaults =
    R"({"num_key_value_heads": 8, "max_position_embeddings": 131072, "sliding_window": 4096})";

constexpr auto kArchitectures = std::to_array<Architecture>({
    {.model_type = "llama", .gguf = "llama"},
    {.model_type = "mistral",
     .gguf = "llama",
     .windows = Windows::kNonGlobal,
     .defaults = kMistralDefaults},
    {.model_type = "ministral",
     .gguf = "llama",
     .windows = Windows::kNonGlobal,
     .defaults = kMistralDefaults},
    {.model_type = "qwen2",
     .gguf = "qwen2",
     .gguf_pairing = RopePairing::kHalves,
     .tensors = kQkvBiases,
     .windows = Windows::kLater,
     .defaults = R"({"max_position_embeddings": 32768, "use_sliding_window": false,
                     "sliding_window": 4096, "max_window_layers": 28})"},
    {.model_type = "qwen3",
     .gguf = "qwen3",
     .gguf_pairing = RopePairing::kHalves,
     .tensors = kHeadNorms,
     .windows = Windows::kLater,
     .defaults = R"({"max_position_embeddings": 32768, "use_sliding_window": false,
                     "sliding_window": 4096, "max_window_layers": 28, "head_dim": 128})"},
    {.model_type = "smollm3",
     .gguf = "smollm3",
     .windows = Windows::kWithoutRope,
     .no_rope_period = 4,
     .defaults = R"({"max_position_embeddings": 32768, "num_key_value_heads": 4, "rope_theta": 2e6,
                     "use_sliding_window": false, "tie_word_embeddings": true})"},
    {.model_type = "granite", .gguf = "granite", .granite_scales = true},
    {.model_type = "granitemoehybrid",
     .gguf = "granite",
     .granite_scales = true,
     .shared_mlp = true,
     .defaults = R"({"layer_types": ["mamba"], "num_local_experts": 8,
                     "shared_intermediate_size": 1024})"},
    {.model_type = "gemma3_text",
     .gguf = "gemma3",
     .gguf_pairing = RopePairing::kHalves,
     .tensors = kHeadNorms | kPostNorms,
     .activation = Activation::kGeluTanh,
     .windows = Windows::kNonGlobal,
     .global_period = 6,
     .local_rope_base = 1e4,
     .gemma_scales = true,
     .defaults = R"({"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
                     "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
                     "head_dim": 256, "max_position_embeddings": 131072, "rope_theta": 1e6,
                     "hidden_activation": "gelu_pytorch_tanh", "query_pre_attn_scalar": 256,
                     "sliding_window": 4096, "tie_word_embeddings": true})"},
    {.model_type = "lfm2",
     .gguf = "lfm2",
     .gguf_pairing = RopePairing::kHalves,
     .tensors = kHeadNorms | kConvolution,
     .defaults = R"({"vocab_size": 65536, "intermediate_size": 12288, "num_key_value_heads": 8,
                     "max_position_embeddings": 128000, "rope_theta": 1e6, "norm_eps": 1e-5,
                     "block_ffn_dim_multiplier": 1, "tie_word_embeddings": true})"},
});

const Architecture& Find(std::string_view name, std::string_view Architecture::*member) {
  const auto* found = std::ranges::find(kArchitectures, name, member);
  if (found == kArchitectures.end()) RefuseUnsupported(Format("the architecture {}", Quote(name)));
  return *found;
}

}  // namespace

const Architecture& ArchitectureOfModelType(std::string_view model_type) {
  return Find(model_type, &Architecture::model_type);
}

const Architecture& ArchitectureOfGguf(std::string_view name) {
  return Find(name, &Architecture::gguf);
}

}  // namespace ullm
