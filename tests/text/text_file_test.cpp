#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "ullm/base/bytes.h"
#include "ullm/base/utf8.h"

namespace ullm {
namespace {

std::vector<std::byte> InUtf16(std::u16string_view text, ByteOrder order) {
  Writer writer(order);
  for (const char16_t unit : text) writer.Write<uint16_t>(unit);
  return std::move(writer).Release();
}

TEST(TextFile, GivesTheSameTextForAnyLineEnds) {
  for (const char* file : {"a\n\nb", "a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb\r", "\uFEFFa\n\nb"}) {
    EXPECT_EQ(CleanText(AsBytes(file)).text, "a\n\nb");
  }
  EXPECT_EQ(CleanText(AsBytes("a\n\n")).text, "a\n");
  EXPECT_EQ(CleanText({}).text, "");
}

TEST(TextFile, ReadsUtf16InEitherOrderIfItHasAMark) {
  for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
    const FileText clean = CleanText(InUtf16(u"\uFEFFné 株🙂\r\n", order));
    EXPECT_EQ(clean.text, "né 株🙂");
    EXPECT_TRUE(clean.is_utf8);
    EXPECT_TRUE(Fails([&] { CleanText(InUtf16(u"né", order)); }, Fault::kMalformed, {"UTF-16"}));
  }
}

TEST(TextFile, RefusesNulBytes) {
  using namespace std::string_view_literals;
  EXPECT_TRUE(Fails([] { CleanText(AsBytes("one\0two\0six\0"sv)); }, Fault::kMalformed, {"NUL"}));
}

TEST(TextFile, DecodingAloneKeepsLineEnds) {
  EXPECT_EQ(DecodeText(AsBytes("\uFEFF{}\r\n")).text, "{}\r\n");
}

TEST(TextFile, ReportsWhatIsNotUnicode) {
  const FileText latin1 = CleanText(AsBytes("caf\xE9"));
  EXPECT_EQ(latin1.text, "caf\xE9");
  EXPECT_FALSE(latin1.is_utf8);

  const FileText lone_surrogate = CleanText(InUtf16(u"\uFEFF\xD83Dx", ByteOrder::kBig));
  EXPECT_EQ(lone_surrogate.text, "\uFFFDx");
  EXPECT_FALSE(lone_surrogate.is_utf8);
}

}  // namespace
}  // namespace ullm
