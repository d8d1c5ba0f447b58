// GPT-2's kind of BPE: text is split into words, whose bytes join by a list of merges.
#ifndef ULLM_TEXT_BYTE_LEVEL_H_
#define ULLM_TEXT_BYTE_LEVEL_H_

#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/piece_table.h"
#include "ullm/text/text_index.h"

namespace ullm {

using MergeTable = TextIndex<std::string_view>;

// Appends to `tokens`.
void EncodeByteLevel(const TextPieces& pieces, const MergeTable& merges, std::string_view text,
                     std::vector<Token>& tokens);

// The bytes that `piece` spells.
std::string DecodeByteLevel(std::string_view piece);

}  // namespace ullm

#endif  // ULLM_TEXT_BYTE_LEVEL_H_
