#ifndef ULLM_TEXT_VOCABULARY_H_
#define ULLM_TEXT_VOCABULARY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ullm {

using Token = int32_t;
inline constexpr Token kNoToken = -1;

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
};

enum class Algorithm : uint8_t { kSentencePiece, kByteLevel };
enum class Splitter : uint8_t { kGpt2, kSmolLm, kLlama3 };

// What a file says about its tokens, in no particular format. Plain data; Tokenizer puts it to use.
struct Vocabulary {
  Algorithm algorithm = Algorithm::kSentencePiece;
  std::vector<Piece> pieces;

  Splitter splitter = Splitter::kGpt2;   // Byte-level only.
  std::vector<std::string_view> merges;  // Byte-level only: "left right", best first.

  Token bos = kNoToken;
  Token eos = kNoToken;
  Token unknown = kNoToken;
  std::vector<Token> other_ends;  // Besides `eos`, these end a text or a turn.
  bool add_bos = true;
  bool add_space_prefix = true;

  std::string chat_template;  // Jinja source; empty if the model has none.

  std::vector<std::shared_ptr<const void>> owners;  // Keeps the views above alive.
};

}  // namespace ullm

#endif  // ULLM_TEXT_VOCABULARY_H_
