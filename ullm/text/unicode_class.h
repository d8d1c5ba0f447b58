#ifndef ULLM_TEXT_UNICODE_CLASS_H_
#define ULLM_TEXT_UNICODE_CLASS_H_

#include <cstddef>
#include <cstdint>

namespace ullm {

// Letters and numbers are Unicode's categories L and N; spaces have its White_Space property.
enum class UnicodeClass : uint8_t { kOther, kLetter, kNumber, kSpace };

UnicodeClass ClassOf(char32_t code);
bool IsPunctuation(char32_t code);  // Category P, which is part of kOther.

// As wcwidth(): 2 for East Asian wide characters and emoji, 0 for combining marks and controls.
size_t CellWidth(char32_t code);

}  // namespace ullm

#endif  // ULLM_TEXT_UNICODE_CLASS_H_
