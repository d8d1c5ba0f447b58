// SentencePiece's BPE: any two neighbours may join if together they spell a piece.
#ifndef ULLM_TEXT_SENTENCEPIECE_H_
#define ULLM_TEXT_SENTENCEPIECE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/piece_table.h"

namespace ullm {

// Appends to `tokens`. Text that `starts_text` gets the vocabulary's leading space.
void EncodeSentencePiece(const TextPieces& pieces, std::string_view text, bool starts_text,
                         std::vector<Token>& tokens);

// `piece` with its U+2581 turned back into spaces.
std::string DecodeSentencePiece(std::string_view piece);

// The byte that a piece such as "<0x0A>" stands for.
std::optional<char> ParseBytePiece(std::string_view piece);

}  // namespace ullm

#endif  // ULLM_TEXT_SENTENCEPIECE_H_
