#include <gtest/gtest.h>

#include <limits>

#include "tests/support/small_vocabulary.h"

namespace ullm {
namespace {

TEST(SentencePiece, JoinsTheBestPairFirstAndTheLeftmostOfEquals) {
  EXPECT_EQ(Cut(SmallSentencePiece({"bc", "ab"}), "abc"), (Strings{"▁", "a", "bc"}));
  EXPECT_EQ(Cut(SmallSentencePiece({"ab", "bc"}), "abc"), (Strings{"▁", "ab", "c"}));
  EXPECT_EQ(Cut(SmallSentencePiece({"aa"}), "aaa"), (Strings{"▁", "aa", "a"}));
}

TEST(SentencePiece, OrdersScoresOfEitherSign) {
  Vocabulary vocabulary = SmallSentencePiece({"ab", "bc"});
  const auto last_piece = [&](float ab, float bc) {
    vocabulary.pieces.end()[-2].score = ab;
    vocabulary.pieces.end()[-1].score = bc;
    return Cut(vocabulary, "abc").back();
  };
  EXPECT_EQ(last_piece(-1, 1), "bc");
  EXPECT_EQ(last_piece(1, 2), "bc");
  EXPECT_EQ(last_piece(-0.0F, 0.0F), "c");
  EXPECT_EQ(last_piece(-std::numeric_limits<float>::infinity(), -1e9F), "bc");
}

TEST(SentencePiece, NeverReachesAControlOrBytePieceByMerging) {
  const Vocabulary vocabulary = SmallSentencePiece({"<s", "<0", "<0x", "<0x4", "<0x40"});
  EXPECT_EQ(Cut(vocabulary, "<s>"), (Strings{"▁", "<s", "<0x3E>"}));
  EXPECT_EQ(Cut(vocabulary, "<0x40>"), (Strings{"▁", "<0x40", "<0x3E>"}));
}

TEST(SentencePiece, TakesTheLongestUserDefinedPieceAndJoinsItToNothing) {
  Vocabulary vocabulary = SmallSentencePiece({"xab"});
  for (const char* piece : {"abc", "ab", "ab", "abcde", ""}) {
    AddPiece(vocabulary, piece, PieceKind::kUserDefined);
    vocabulary.pieces.back().normalized = true;
  }
  EXPECT_EQ(Cut(vocabulary, "xababcda"), (Strings{"▁", "x", "ab", "abc", "d", "a"}));
}

TEST(SentencePiece, MergesThroughUnusedPiecesButNeverGivesThem) {
  Vocabulary vocabulary = SmallSentencePiece({"abcd"});
  AddPiece(vocabulary, "ab", PieceKind::kUnused);
  AddPiece(vocabulary, "abc", PieceKind::kUnused);
  EXPECT_EQ(Cut(vocabulary, "abcdabc"), (Strings{"▁", "abcd", "a", "b", "c"}));
  AddPiece(vocabulary, "!", PieceKind::kUnused);
  EXPECT_EQ(Cut(vocabulary, "!"), (Strings{"▁", "<0x21>"}));
}

TEST(SentencePiece, GivesOneUnknownForARunWhenThereAreNoBytePieces) {
  Vocabulary vocabulary = SmallSentencePiece();
  std::erase_if(vocabulary.pieces, [](const Piece& p) { return p.kind == PieceKind::kByte; });
  EXPECT_EQ(Cut(vocabulary, "a株式b!"), (Strings{"▁", "a", "<unk>", "b", "<unk>"}));
}

TEST(SentencePiece, PutsASpaceBeforeOnlyATextThatStarts) {
  const Vocabulary vocabulary = SmallSentencePiece({"▁a"});
  const Tokenizer tokenizer(vocabulary);
  EXPECT_TRUE(tokenizer.Encode("").empty());
  EXPECT_EQ(tokenizer.Encode("a"), std::vector{tokenizer.Find("▁a")});
  EXPECT_EQ(tokenizer.Encode("a", false), std::vector{tokenizer.Find("a")});
  EXPECT_EQ(tokenizer.Decode(tokenizer.Find("▁a"), true), "a");
  EXPECT_EQ(tokenizer.Decode(tokenizer.Find("▁a"), false), " a");
}

TEST(SentencePiece, CarriesAnyBytesThereAndBack) {
  const std::string text = "  two  spaces \xE6\xAD" + EveryByte();
  EXPECT_EQ(RoundTrip(SmallSentencePiece({"▁▁", "▁t"}), text), text);
}

TEST(SentencePiece, DecodesControlTokensAndSpareIdsAsNothing) {
  const Vocabulary vocabulary = SmallSentencePiece();
  for (const Token token : {kNoToken, vocabulary.bos, vocabulary.eos, 100000}) {
    EXPECT_EQ(Tokenizer(vocabulary).Decode(token, false), "");
  }
}

}  // namespace
}  // namespace ullm
