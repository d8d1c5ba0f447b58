#include "ullm/base/utf8.h"

#include <gtest/gtest.h>

namespace ullm {
namespace {

std::string ShownByteByByte(std::string_view bytes) {
  Utf8Stream stream;
  std::string shown;
  for (const char byte : bytes) shown += stream.Push({&byte, 1});
  return shown + stream.Finish();
}

TEST(Utf8, WritesAndReadsTheEndsOfEachLength) {
  std::string text;
  for (const char32_t code : {0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0x10000, 0x10FFFF}) {
    const size_t start = text.size();
    AppendUtf8(code, text);
    EXPECT_EQ(uint32_t{FirstCharacter(text.substr(start)).code}, uint32_t{code});
  }
  EXPECT_EQ(text, "\x7F\u0080\u07FF\u0800\uFFFF\U00010000\U0010FFFF");
}

TEST(Utf8, RefusesOverlongFormsSurrogatesAndCodesTooLarge) {
  for (const char* text : {"\xC0\x80", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80",
                           "\xF4\x90\x80\x80", "\x80", "\xE6\xAD"}) {
    EXPECT_FALSE(IsUtf8(text));
  }
}

TEST(Utf8Stream, HoldsACharacterBackUntilItIsWhole) {
  Utf8Stream stream;
  EXPECT_EQ(stream.Push("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.Push("\x99"), "");
  EXPECT_EQ(stream.Push("\x82!"), "🙂!");
  EXPECT_EQ(stream.Finish(), "");
}

TEST(Utf8Stream, ReplacesBytesThatNeverCompleteACharacter) {
  EXPECT_EQ(ShownByteByByte("\xE6\xADx\xFF\x80\xE6"), "\uFFFDx\uFFFD\uFFFD\uFFFD");
}

TEST(Utf8Stream, KeepsControlCharacters) { EXPECT_EQ(ShownByteByByte("\x1B\r"), "\x1B\r"); }

TEST(PrintableText, DropsControlCharactersButNewlineAndTab) {
  EXPECT_EQ(PrintableText("\x1B[0m\r\n\t\a\x7F\u009B\u0085\u00A0"), "[0m\n\t\u00A0");
}

}  // namespace
}  // namespace ullm
