#include "ullm/text/tokenizer.h"

#include <gtest/gtest.h>

#include <array>

#include "tests/support/small_vocabulary.h"

namespace ullm {
namespace {

struct Segment {
  std::string_view text;
  bool trusted = false;
};

class Segments : public testing::Test {
 protected:
  Segments() {
    AddPiece(vocabulary_, "<m>", PieceKind::kUserDefined);
    AddPiece(vocabulary_, "<t>", PieceKind::kUserDefined);
  }

  // The pieces, each followed by a bar.
  std::string Encode(const std::vector<Segment>& segments, std::string_view after = "") const {
    const std::array<std::string, 3> markers = {"<m>", "xy", "<absent>"};
    std::string text;
    std::vector<bool> trusted;
    for (const Segment& segment : segments) {
      trusted.resize(text.append(segment.text).size(), segment.trusted);
    }
    const auto is_trusted = [&](size_t at) -> bool { return trusted.at(at); };
    const Tokenizer tokenizer(vocabulary_);
    std::string pieces;
    for (const Token token :
         tokenizer.EncodeSpecial(text, is_trusted, markers, tokenizer.Find(after))) {
      pieces.append(vocabulary_.pieces.at(static_cast<size_t>(token)).text).append("|");
    }
    return pieces;
  }

  Vocabulary vocabulary_ = SmallSentencePiece({"<", ">", "ab", "xy"});
};

TEST_F(Segments, OnlyTrustedTextBecomesAControlTokenOrAMarker) {
  vocabulary_.add_space_prefix = false;
  EXPECT_EQ(Encode({{"<s><m>xy<t>", true}}), "<s>|<m>|xy|<t>|");
  EXPECT_EQ(Encode({{"<s><m>xy<t>"}}), "<|s|>|<|m|>|x|y|<t>|");
  EXPECT_EQ(Encode({{"<", true}, {"s"}, {">", true}}), "<|s|>|");
}

TEST_F(Segments, PiecesJoinAcrossSegments) { EXPECT_EQ(Encode({{"a", true}, {"b"}}), "▁|ab|"); }

TEST_F(Segments, ASpaceFollowsAnAddedTokenOnlyUnderLegacy) {
  EXPECT_EQ(Encode({{"a<m>b<m> c", true}}), "▁|a|<m>|▁|b|<m>|▁|▁|c|");
  vocabulary_.prefix_before_space = false;
  EXPECT_EQ(Encode({{"a<m>b<m> c", true}}), "▁|a|<m>|▁|b|<m>|▁|c|");
  vocabulary_.prefix_after_added = false;
  EXPECT_EQ(Encode({{"a<m>b<m> c", true}}), "▁|a|<m>|b|<m>|▁|c|");
}

TEST_F(Segments, ATokenMayAbsorbWhiteSpace) {
  vocabulary_.add_space_prefix = false;
  vocabulary_.pieces.back().lstrip = true;
  EXPECT_EQ(Encode({{"a b\n\u3000<t> c"}}), "a|▁|b|<t>|▁|c|");
  vocabulary_.pieces.back().rstrip = true;
  EXPECT_EQ(Encode({{" <t> \n<t>\tc "}}), "<t>|<t>|c|▁|");
}

TEST_F(Segments, AContinuationDependsOnTheTokenBeforeIt) {
  vocabulary_.pieces.back().rstrip = true;
  EXPECT_EQ(Encode({{"a"}}, "b"), "a|");
  EXPECT_EQ(Encode({{"a"}}, "</s>"), "▁|a|");
  EXPECT_EQ(Encode({{"\n a"}}, "<t>"), "▁|a|");
}

TEST(Tokenizer, SpellsControlTokensAndText) {
  const Vocabulary vocabulary = SmallSentencePiece({"▁a"});
  const Tokenizer tokenizer(vocabulary);
  EXPECT_EQ(tokenizer.Spell(vocabulary.eos), "</s>");
  EXPECT_EQ(tokenizer.Spell(tokenizer.Find("▁a")), " a");
  EXPECT_EQ(tokenizer.Spell(kNoToken), "");
}

TEST(Tokenizer, SeesThatATextIsFarTooLongButNeverOneThatFits) {
  const Vocabulary vocabulary = SmallByteLevel(Splitter::kGpt2, {"a a"});
  const Tokenizer tokenizer(vocabulary);
  const std::string text(140'000, 'a');
  EXPECT_TRUE(tokenizer.FarExceeds(text, 4096));
  EXPECT_FALSE(tokenizer.FarExceeds(text, text.size() / 2));
}

}  // namespace
}  // namespace ullm
