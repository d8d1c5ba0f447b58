// The table of architectures. Each is a Llama with a few differences, which the readers turn into
// the plain data of a Checkpoint.
#ifndef ULLM_FORMATS_ARCHITECTURE_H_
#define ULLM_FORMATS_ARCHITECTURE_H_

#include <cstdint>
#include <string_view>

#include "ullm/formats/checkpoint.h"

namespace ullm {

// Which layers have config.json's sliding_window, unless its layer_types lists them.
enum class Windows : uint8_t {
  kNever,
  kNonGlobal,    // All but every `global_period`th.
  kLater,        // Those from max_window_layers on.
  kWithoutRope,  // Those that have no RoPE.
};

// The defaults are Llama's.
struct Architecture {
  std::string_view model_type;  // In config.json.
  std::string_view gguf;        // general.architecture. Rows may share one; the first describes it.

  // llama.cpp's converter reorders the rows of Q and K for some architectures, and not for others.
  RopePairing gguf_pairing = RopePairing::kAdjacent;
  RoleSet tensors = {};  // The optional ones that it has.
  Activation activation = Activation::kSilu;

  Windows windows = Windows::kNever;
  size_t global_period = 0;   // Every nth layer has no window. 0: none is exempt.
  size_t no_rope_period = 0;  // Every nth layer has no RoPE. 0: all have it.
  float local_rope_base = 0;  // If not 0, layers with a window have a RoPE of their own.

  bool granite_scales = false;  // Its files give the four Scales.
  bool gemma_scales = false;  // Embeddings × √dim, query_pre_attn_scalar, and gains stored less 1.
  bool shared_mlp = false;    // Granite 4's config.json, and gate and up stored as one tensor.

  // What transformers assumes where config.json is silent, if that differs from Llama.
  std::string_view defaults = "{}";

  bool has_convolutions() const { return tensors.contains(Role::kConvInput); }
  std::string Key(std::string_view end) const { return Format("{}{}", gguf, end); }  // In a GGUF.
};

// Each throws an Error that names an architecture which is not in the table.
const Architecture& ArchitectureOfModelType(std::string_view model_type);
const Architecture& ArchitectureOfGguf(std::string_view name);

// Whether `layer`, counted from 0, is one of every `period`th. None is if the period is 0.
constexpr bool IsEveryNth(size_t layer, size_t period) {
  return period != 0 && (layer + 1) % period == 0;
}

// The RoPE of a layer that has one.
constexpr LayerRope RopeOf(const Architecture& architecture, bool windowed) {
  return windowed && architecture.local_rope_base != 0 ? LayerRope::kLocal : LayerRope::kGlobal;
}

}  // namespace ullm

#endif  // ULLM_FORMATS_ARCHITECTURE_H_
