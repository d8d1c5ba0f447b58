// The properties of Unicode's characters that tokenizers and terminals need.
#ifndef ULLM_TEXT_UNICODE_H_
#define ULLM_TEXT_UNICODE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ullm {

// Letters and numbers are Unicode's categories L and N; spaces have its White_Space property.
enum class UnicodeClass : uint8_t { kOther, kLetter, kNumber, kSpace };

UnicodeClass ClassOf(char32_t code);
bool IsPunctuation(char32_t code);  // Category P, which is part of kOther.

// As wcwidth(): 2 for East Asian wide characters and emoji, 0 for combining marks and controls.
size_t CellWidth(char32_t code);

// The offset of the first character at or after `at` that is not Unicode's White_Space.
size_t SkipSpaces(std::string_view text, size_t at);
std::string_view WithoutFinalSpaces(std::string_view text);

// Unicode's Normalization Form C (UAX #15). Bytes that are not UTF-8 are kept as they are.
std::string ToNfc(std::string_view text);

}  // namespace ullm

#endif  // ULLM_TEXT_UNICODE_H_
