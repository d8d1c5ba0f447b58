#ifndef TESTS_SUPPORT_SMALL_VOCABULARY_H_
#define TESTS_SUPPORT_SMALL_VOCABULARY_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

using Strings = std::vector<std::string>;

inline void AddPiece(Vocabulary& vocabulary, std::string text,
                     PieceKind kind = PieceKind::kNormal) {
  const auto kept = std::make_shared<std::string>(std::move(text));
  vocabulary.owners.push_back(kept);
  vocabulary.pieces.push_back({*kept, -static_cast<float>(vocabulary.pieces.size()), kind});
}

// Llama 2's special and byte pieces, the space, the letters, and `pieces`, best first.
inline Vocabulary SmallSentencePiece(const Strings& pieces = {}) {
  Vocabulary vocabulary;
  AddPiece(vocabulary, "<unk>", PieceKind::kUnknown);
  AddPiece(vocabulary, "<s>", PieceKind::kControl);
  AddPiece(vocabulary, "</s>", PieceKind::kControl);
  for (int i = 0; i < 256; ++i) AddPiece(vocabulary, Format("<0x{:02X}>", i), PieceKind::kByte);
  AddPiece(vocabulary, "▁");
  for (char letter = 'a'; letter <= 'z'; ++letter) AddPiece(vocabulary, {letter});
  for (const std::string& piece : pieces) AddPiece(vocabulary, piece);
  vocabulary.unknown = 0;
  vocabulary.bos = 1;
  vocabulary.eos = 2;
  return vocabulary;
}

// A piece for each byte, and one for each of `merges`.
inline Vocabulary SmallByteLevel(Splitter splitter, std::vector<std::string_view> merges = {}) {
  Vocabulary vocabulary;
  vocabulary.algorithm = Algorithm::kByteLevel;
  vocabulary.splitter = splitter;
  vocabulary.add_bos = false;
  for (char32_t code = '!'; code <= 0x143; ++code) {
    std::string character;
    AppendUtf8(code, character);
    if (code < 0x7F || (code > 0xA0 && code != 0xAD)) AddPiece(vocabulary, character);
  }
  for (const std::string_view merge : merges) {
    AddPiece(vocabulary, std::string(merge).erase(merge.find(' '), 1));
  }
  vocabulary.merges = std::move(merges);
  return vocabulary;
}

// The pieces that `text` becomes.
inline Strings Cut(const Vocabulary& vocabulary, std::string_view text) {
  Strings pieces;
  for (const Token token : Tokenizer(vocabulary).Encode(text)) {
    pieces.emplace_back(vocabulary.pieces.at(static_cast<size_t>(token)).text);
  }
  return pieces;
}

inline std::string RoundTrip(const Vocabulary& vocabulary, std::string_view text) {
  const Tokenizer tokenizer(vocabulary);
  std::string decoded;
  bool first = true;
  for (const Token token : tokenizer.Encode(text)) {
    decoded += tokenizer.Decode(token, std::exchange(first, false));
  }
  return decoded;
}

inline std::string EveryByte() {
  std::string bytes;
  for (int i = 0; i < 256; ++i) bytes += static_cast<char>(i);
  return bytes;
}

}  // namespace ullm

#endif  // TESTS_SUPPORT_SMALL_VOCABULARY_H_
