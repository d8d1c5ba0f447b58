#include "ullm/text/utf8.h"

#include <boost/nowide/utf/utf.hpp>
#include <iterator>

namespace ullm {
namespace {

namespace utf = boost::nowide::utf;
using Utf8 = utf::utf_traits<char>;

bool IsControl(char32_t code) {
  if (code == '\n' || code == '\t') return false;
  return code < 0x20 || (code >= 0x7F && code <= 0x9F);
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
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.state != Character::State::kWhole) return false;
    text.remove_prefix(character.size);
  }
  return true;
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

std::string Utf8Stream::Finish() {
  std::string whole;
  if (!pending_.empty()) AppendUtf8(kReplacementCharacter, whole);
  pending_.clear();
  return whole;
}

}  // namespace ullm
