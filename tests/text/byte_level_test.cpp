#include <gtest/gtest.h>

#include "tests/support/small_vocabulary.h"
#include "ullm/text/bpe.h"

namespace ullm {
namespace {

std::string Split(Splitter splitter, std::string_view text) {
  std::string words;
  while (!text.empty()) words.append(TakeWord(splitter, text)).append("|");
  return words;
}

TEST(Splitter, CutsAsThePublishedExpressionsDo) {
  constexpr std::string_view kText = "I'M  12345 ok!\n\n x";
  EXPECT_EQ(Split(Splitter::kGpt2, kText), "I|'|M| | 12345| ok|!|\n\n| x|");
  EXPECT_EQ(Split(Splitter::kSmolLm, kText), "I|'|M|  |1|2|3|4|5| ok|!|\n\n| x|");
  EXPECT_EQ(Split(Splitter::kLlama3, kText), "I|'M| | |123|45| ok|!\n\n| x|");
  EXPECT_EQ(Split(Splitter::kQwen2, kText), "I|'M| | |1|2|3|4|5| ok|!\n\n| x|");
  EXPECT_EQ(Split(Splitter::kDefault, kText), "I|'|M| | |123|45| ok|!|\n\n| x|");
}

TEST(Splitter, KnowsLettersNumbersAndSpacesBeyondAscii) {
  EXPECT_EQ(Split(Splitter::kGpt2, "né株½٣\u3000\u3000e\u0301🙂"),
            "né株|½٣|\u3000|\u3000|e|\u0301🙂|");
}

TEST(ByteLevel, AppliesMergesInTheirOrderAndOnlyInsideWords) {
  EXPECT_EQ(Cut(SmallByteLevel(Splitter::kGpt2, {"b c", "a b"}), "abc"), (Strings{"a", "bc"}));
  EXPECT_EQ(Cut(SmallByteLevel(Splitter::kGpt2, {"a Ġ", "Ġ b"}), "a b"), (Strings{"a", "Ġb"}));
}

TEST(ByteLevel, FollowsLlama3sRules) {
  Vocabulary vocabulary = SmallByteLevel(Splitter::kLlama3, {"Ċ Ċ", "3 3", "33 33", "33 3"});
  vocabulary.ignore_merges = true;
  AddPiece(vocabulary, "ĠViá»ĩt");  // No merge leads to it.
  EXPECT_EQ(Cut(vocabulary, "\n\n"), Strings{"ĊĊ"});
  EXPECT_EQ(Cut(vocabulary, " Việt"), Strings{"ĠViá»ĩt"});
  EXPECT_EQ(Cut(vocabulary, "3333"), (Strings{"333", "3"}));
  vocabulary.ignore_merges = false;
  EXPECT_EQ(Cut(vocabulary, " Việt").size(), 7U);
}

TEST(ByteLevel, CutsOutAddedTokensButNeverControlOnes) {
  Vocabulary vocabulary = SmallByteLevel(Splitter::kLlama3, {"e n", "en d"});
  vocabulary.pieces.back().kind = PieceKind::kControl;
  AddPiece(vocabulary, "<é >", PieceKind::kUserDefined);
  EXPECT_EQ(Cut(vocabulary, "a<é >end"), (Strings{"a", "<é >", "e", "n", "d"}));
  EXPECT_EQ(RoundTrip(vocabulary, "a<é >end"), "a<é >end");
}

TEST(ByteLevel, DropsAByteThatHasNoPieceBeforeMerging) {
  Vocabulary vocabulary = SmallByteLevel(Splitter::kGpt2, {"a c"});
  std::erase_if(vocabulary.pieces, [](const Piece& piece) { return piece.text == "b"; });
  EXPECT_EQ(Cut(vocabulary, "abc"), Strings{"ac"});
}

TEST(ByteLevel, CarriesAnyBytesThereAndBack) {
  const std::string text = EveryByte() + " '\xE6\xAD";
  for (const Splitter splitter :
       {Splitter::kGpt2, Splitter::kSmolLm, Splitter::kLlama3, Splitter::kDefault}) {
    EXPECT_EQ(RoundTrip(SmallByteLevel(splitter), text), text);
  }
}

}  // namespace
}  // namespace ullm
