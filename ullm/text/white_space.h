#ifndef ULLM_TEXT_WHITE_SPACE_H_
#define ULLM_TEXT_WHITE_SPACE_H_

#include <string_view>

#include "ullm/text/unicode_class.h"
#include "ullm/text/utf8.h"

namespace ullm {

// The offset of the first character at or after `at` that is not Unicode's White_Space.
inline size_t SkipSpaces(std::string_view text, size_t at) {
  while (at < text.size()) {
    const Character character = FirstCharacter(text.substr(at));
    if (ClassOf(character.code) != UnicodeClass::kSpace) break;
    at += character.size;
  }
  return at;
}

inline std::string_view WithoutFinalSpaces(std::string_view text) {
  size_t end = 0;
  for (size_t at = SkipSpaces(text, 0); at < text.size(); at = SkipSpaces(text, end)) {
    end = at + FirstCharacter(text.substr(at)).size;
  }
  return text.substr(0, end);
}

}  // namespace ullm

#endif  // ULLM_TEXT_WHITE_SPACE_H_
