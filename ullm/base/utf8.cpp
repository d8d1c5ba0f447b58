#include "ullm/base/utf8.h"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <iterator>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

namespace utf = boost::nowide::utf;
using Utf8 = utf::utf_traits<char>;

bool IsControl(char32_t code) {
  if (code == '\n' || code == '\t') return false;
  return code < 0x20 || (code >= 0x7F && code <= 0x9F);
}

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kLittleMark = "\xFF\xFE";
constexpr std::string_view kBigMark = "\xFE\xFF";

// `Unit` is one of Boost.Endian's unaligned 16-bit types.
template <class Unit>
FileText FromUtf16(Bytes file) {
  FileText result{"", file.size() % 2 == 0};
  // The most that it can need. Growing by doubling would ask for up to three times as much.
  result.text.reserve((file.size() + 1) / 2 * 3);
  const auto* at = reinterpret_cast<const Unit*>(file.data());
  for (const Unit* end = at + file.size() / 2; at != end;) {
    const Unit* start = at;
    utf::code_point code = utf::utf_traits<char16_t>::decode(at, end);
    if (!utf::is_valid_codepoint(code)) {
      code = kReplacementCharacter;
      at = start + 1;
      result.is_utf8 = false;
    }
    AppendUtf8(code, result.text);
  }
  if (file.size() % 2 != 0) AppendUtf8(kReplacementCharacter, result.text);
  return result;
}

FileText ToUtf8(Bytes file) {
  if (AsText(file).starts_with(kLittleMark)) return FromUtf16<boost::endian::little_uint16_t>(file);
  if (AsText(file).starts_with(kBigMark)) return FromUtf16<boost::endian::big_uint16_t>(file);
  return {std::string(AsText(file)), IsUtf8(AsText(file))};
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  using enum Character::State;
  const char* end = text.data();
  const utf::code_point code = Utf8::decode(end, end + text.size());
  auto size = static_cast<uint8_t>(end - text.data());
  if (code == utf::incomplete) return {kReplacementCharacter, size, kUnfinished};
  if (code != utf::illegal) return {code, size, kWhole};
  // The byte that showed the fault may begin the next character.
  if (size > 1 && !Utf8::is_trail(end[-1])) --size;
  return {kReplacementCharacter, size, kBroken};
}

void AppendUtf8(char32_t code, std::string& text) { Utf8::encode(code, std::back_inserter(text)); }

bool IsUtf8(std::string_view text) {
  const char* at = text.data();
  for (const char* end = at + text.size(); at != end;) {
    if (!utf::is_valid_codepoint(Utf8::decode(at, end))) return false;
  }
  return true;
}

size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return !Utf8::is_trail(c); });
}

std::string PrintableText(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (!IsControl(character.code)) AppendUtf8(character.code, shown);
    text.remove_prefix(character.size);
  }
  return shown;
}

std::string Utf8Stream::Push(std::string_view bytes) {
  std::string whole;
  std::string_view rest = pending_.append(bytes);
  while (!rest.empty()) {
    const Character character = FirstCharacter(rest);
    if (character.state == Character::State::kUnfinished) break;
    AppendUtf8(character.code, whole);
    rest.remove_prefix(character.size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return whole;
}

std::string Utf8Stream::Finish() { return PrintableText(std::exchange(pending_, {})); }

bool IsUtf16(Bytes file) {
  return AsText(file).starts_with(kLittleMark) || AsText(file).starts_with(kBigMark);
}

FileText DecodeText(Bytes file) {
  FileText result = ToUtf8(file);
  if (result.text.find('\0') != std::string::npos) {
    Fail(Fault::kMalformed,
         "it has NUL bytes, so it is not text, or is UTF-16 without a byte order mark; save it as "
         "UTF-8");
  }
  if (result.text.starts_with(kUtf8Mark)) result.text.erase(0, kUtf8Mark.size());
  return result;
}

std::string WithPlainLineEnds(std::string_view text) {
  std::string plain;
  for (char previous = 0; const char c : text) {
    if (std::exchange(previous, c) != '\r' || c != '\n') plain += c == '\r' ? '\n' : c;
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

FileText CleanText(Bytes file) {
  const FileText decoded = DecodeText(file);
  return {WithPlainLineEnds(decoded.text), decoded.is_utf8};
}

}  // namespace ullm
