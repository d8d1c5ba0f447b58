#include "ullm/text/unicode.h"

#include <gtest/gtest.h>

namespace ullm {
namespace {

// tests/peers runs Unicode's whole NormalizationTest.txt.
TEST(Nfc, ComposesReordersAndReplaces) {
  EXPECT_EQ(ToNfc("Vie\u0302\u0323t"), "Vi\u1EC7t");
  EXPECT_EQ(ToNfc("\u212B\u0958"), "\u00C5\u0915\u093C");
  EXPECT_EQ(ToNfc("\u1112\u1161\u11AB"), "\uD55C");
  EXPECT_EQ(ToNfc("\u0301a\u0305\u0301"), "\u0301a\u0305\u0301");
}

TEST(Nfc, KeepsBytesThatAreNotUtf8) { EXPECT_EQ(ToNfc("e\xFF\u0301\xE6"), "e\xFF\u0301\xE6"); }

TEST(CellWidth, IsThatOfWcwidth) {
  for (const char32_t code : {U'\u0301', U'\u200D', U'\x1B'}) EXPECT_EQ(CellWidth(code), 0U);
  for (const char32_t code : {U'a', U'é', U'\uFF71', U'\uFFFD'}) EXPECT_EQ(CellWidth(code), 1U);
  for (const char32_t code : {U'株', U'한', U'🙂'}) EXPECT_EQ(CellWidth(code), 2U);
}

}  // namespace
}  // namespace ullm
