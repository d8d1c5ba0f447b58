#ifndef ULLM_TEXT_UNICODE_CLASS_H_
#define ULLM_TEXT_UNICODE_CLASS_H_

#include <cstdint>

namespace ullm {

// Letters and numbers are Unicode's categories L and N; spaces have its White_Space property.
enum class UnicodeClass : uint8_t { kOther, kLetter, kNumber, kSpace };

UnicodeClass ClassOf(char32_t code);

}  // namespace ullm

#endif  // ULLM_TEXT_UNICODE_CLASS_H_
