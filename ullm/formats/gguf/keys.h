// The names that a GGUF's reader and writer share. Those of a model's settings are in settings.cpp.
#ifndef ULLM_FORMATS_GGUF_KEYS_H_
#define ULLM_FORMATS_GGUF_KEYS_H_

#include <string_view>

namespace ullm::gguf {

inline constexpr std::string_view kRopeDivisorsTensor = "rope_freqs.weight";

namespace key {

inline constexpr std::string_view kArchitecture = "general.architecture";
inline constexpr std::string_view kName = "general.name";
inline constexpr std::string_view kAlignment = "general.alignment";
inline constexpr std::string_view kFileType = "general.file_type";
inline constexpr std::string_view kQuantizationVersion = "general.quantization_version";
inline constexpr std::string_view kSplitCount = "split.count";
inline constexpr std::string_view kSplitIndex = "split.no";
inline constexpr std::string_view kSplitTensors = "split.tensors.count";

inline constexpr std::string_view kTokenizer = "tokenizer.ggml.model";
inline constexpr std::string_view kSplitter = "tokenizer.ggml.pre";
inline constexpr std::string_view kPieces = "tokenizer.ggml.tokens";
inline constexpr std::string_view kScores = "tokenizer.ggml.scores";
inline constexpr std::string_view kKinds = "tokenizer.ggml.token_type";
inline constexpr std::string_view kMerges = "tokenizer.ggml.merges";
inline constexpr std::string_view kBos = "tokenizer.ggml.bos_token_id";
inline constexpr std::string_view kEos = "tokenizer.ggml.eos_token_id";
inline constexpr std::string_view kEot = "tokenizer.ggml.eot_token_id";
inline constexpr std::string_view kEom = "tokenizer.ggml.eom_token_id";
inline constexpr std::string_view kEnds = "tokenizer.ggml.eos_token_ids";
inline constexpr std::string_view kUnknown = "tokenizer.ggml.unknown_token_id";
inline constexpr std::string_view kAddBos = "tokenizer.ggml.add_bos_token";
inline constexpr std::string_view kAddSpace = "tokenizer.ggml.add_space_prefix";
inline constexpr std::string_view kCollapseSpaces = "tokenizer.ggml.remove_extra_whitespaces";
inline constexpr std::string_view kChatTemplate = "tokenizer.chat_template";

}  // namespace key
}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_KEYS_H_
