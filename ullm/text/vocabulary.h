#ifndef ULLM_TEXT_VOCABULARY_H_
#define ULLM_TEXT_VOCABULARY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ullm {

using Token = int32_t;
inline constexpr Token kNoToken = -1;

// Llama 3 has 128,256 pieces, the longest of 256 bytes, 280,147 merges and a template of 5 kB.
inline constexpr size_t kMaxPieces = size_t{1} << 20;
inline constexpr size_t kMaxMerges = size_t{1} << 20;
inline constexpr size_t kMaxPieceBytes = 1024;
inline constexpr size_t kMaxMergeBytes = kMaxPieceBytes + 1;
inline constexpr size_t kMaxTemplateBytes = size_t{1} << 20;

// U+2581, SentencePiece's spelling of a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

// The values are those of GGUF and of SentencePiece.
enum class PieceKind : uint8_t {
  kNormal = 1,
  kUnknown = 2,
  kControl = 3,
  kUserDefined = 4,
  kUnused = 5,
  kByte = 6,
};

// Text is spelt as in GGUF: a space is U+2581 in SentencePiece, and U+0120 in byte-level BPE.
struct Piece {
  std::string_view text;
  float score = 0;
  PieceKind kind = PieceKind::kNormal;

  // Control and user-defined pieces are found in the text before BPE, as transformers' added tokens
  // are. These flags have transformers' names.
  bool lstrip = false;      // It absorbs the white space before it.
  bool rstrip = false;      // It absorbs the white space after it.
  bool normalized = false;  // It is found after spaces are marked, as SentencePiece's own are.
};

enum class Algorithm : uint8_t { kSentencePiece, kByteLevel };

// kDefault is llama.cpp's for a GGUF that names none.
enum class Splitter : uint8_t { kGpt2, kSmolLm, kLlama3, kQwen2, kDefault };

// The special tokens that only chat templates use, by the names of their variables.
inline constexpr std::array<std::string_view, 4> kTemplateTokens = {"pad_token", "sep_token",
                                                                    "cls_token", "mask_token"};

// What a file says about its tokens, in no particular format. Plain data; Tokenizer puts it to use.
struct Vocabulary {
  Algorithm algorithm = Algorithm::kSentencePiece;
  std::vector<Piece> pieces;

  // Byte-level only.
  Splitter splitter = Splitter::kGpt2;
  std::vector<std::string_view> merges;  // "left right", best first.
  bool ignore_merges = false;            // A word that is a piece skips the merges.
  bool nfc = false;                      // Text is put in Unicode's Normalization Form C.

  // SentencePiece only.
  bool add_space_prefix = true;     // A space is put before the text,
  bool prefix_after_added = true;   // and after each added token (transformers' `legacy`),
  bool prefix_before_space = true;  // even if a space is there already.
  bool collapse_spaces = false;     // Its remove_extra_whitespaces.

  Token bos = kNoToken;
  Token eos = kNoToken;
  Token unknown = kNoToken;
  std::vector<Token> other_ends;  // Besides `eos`, these end a text or a turn.
  bool add_bos = true;

  std::string chat_template;  // Jinja source; empty if the model has none.
  std::string tool_template;  // The one named tool_use, which some have for requests with tools.
  std::array<Token, 4> template_tokens = {kNoToken, kNoToken, kNoToken, kNoToken};

  std::vector<std::string> warnings;  // Faults of the file that were worked around, for the user.

  std::vector<std::shared_ptr<const void>> owners;  // Keeps the views above alive.
};

// An Error unless the ordinary pieces agree, and the sizes differ by at most `spare`. Formats and
// fine-tunes differ in how they spell the rest.
void RequireSameVocabulary(const Vocabulary& ours, const Vocabulary& theirs, size_t spare);

// `piece` with its U+2581 turned back into spaces.
std::string DecodeSentencePiece(std::string_view piece);

// The byte that a piece such as "<0x0A>" stands for.
std::optional<char> ParseBytePiece(std::string_view piece);

// Between bytes and the characters that byte-level pieces spell them with.
std::string SpellByteLevel(std::string_view bytes);
std::string DecodeByteLevel(std::string_view piece);

}  // namespace ullm

#endif  // ULLM_TEXT_VOCABULARY_H_
