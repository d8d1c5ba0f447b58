#ifndef ULLM_TEXT_NFC_H_
#define ULLM_TEXT_NFC_H_

#include <string>
#include <string_view>

namespace ullm {

// Unicode's Normalization Form C (UAX #15). Bytes that are not UTF-8 are kept as they are.
std::string ToNfc(std::string_view text);

}  // namespace ullm

#endif  // ULLM_TEXT_NFC_H_
