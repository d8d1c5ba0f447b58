#include "ullm/text/text_file.h"

#include <algorithm>
#include <array>
#include <optional>

#include "ullm/base/reader.h"
#include "ullm/text/utf8.h"

namespace ullm {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

std::optional<ByteOrder> Utf16Order(Bytes file) {
  if (AsText(file).starts_with("\xFF\xFE")) return ByteOrder::kLittle;
  if (AsText(file).starts_with("\xFE\xFF")) return ByteOrder::kBig;
  if (file.size() % 2 != 0) return std::nullopt;

  // Without a mark, the sign is the zero in the high half of spaces and Latin letters.
  constexpr size_t kSample = 4096;
  const size_t size = std::min(file.size(), kSample);
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < size; ++i) zeros[i % 2] += file[i] == std::byte{0} ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (more <= size / 16 || more <= 4 * fewer) return std::nullopt;
  return more == zeros[0] ? ByteOrder::kBig : ByteOrder::kLittle;
}

bool IsHighSurrogate(char32_t unit) { return unit >> 10 == 0xD800 >> 10; }
bool IsLowSurrogate(char32_t unit) { return unit >> 10 == 0xDC00 >> 10; }

FileText FromUtf16(Reader reader) {
  FileText result;
  // The most that it can need. Growing by doubling would ask for up to three times as much.
  result.text.reserve((reader.remaining() + 1) / 2 * 3);
  const auto append_damage = [&] {
    AppendUtf8(kReplacementCharacter, result.text);
    result.is_utf8 = false;
  };
  while (reader.remaining() >= 2) {
    const char32_t unit = reader.Read<uint16_t>();
    const char32_t next = reader.remaining() >= 2 ? Reader(reader).Read<uint16_t>() : 0;
    if (IsHighSurrogate(unit) && IsLowSurrogate(next)) {
      reader.Take(2);
      AppendUtf8(0x10000 + ((unit & 0x3FF) << 10 | (next & 0x3FF)), result.text);
    } else if (IsHighSurrogate(unit) || IsLowSurrogate(unit)) {
      append_damage();
    } else {
      AppendUtf8(unit, result.text);
    }
  }
  if (reader.remaining() != 0) append_damage();
  return result;
}

}  // namespace

bool IsUtf16(Bytes file) { return Utf16Order(file).has_value(); }

FileText DecodeText(Bytes file) {
  const auto order = Utf16Order(file);
  FileText result =
      order ? FromUtf16({file, *order}) : FileText{std::string(AsText(file)), IsUtf8(AsText(file))};
  if (result.text.starts_with(kUtf8Mark)) result.text.erase(0, kUtf8Mark.size());
  return result;
}

FileText CleanText(Bytes file) {
  const FileText decoded = DecodeText(file);
  FileText clean{"", decoded.is_utf8};
  char previous = 0;
  for (const char c : decoded.text) {
    if (c != '\n' || previous != '\r') clean.text += c == '\r' ? '\n' : c;
    previous = c;
  }
  if (clean.text.ends_with('\n')) clean.text.pop_back();
  return clean;
}

}  // namespace ullm
