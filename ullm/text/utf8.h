#ifndef ULLM_TEXT_UTF8_H_
#define ULLM_TEXT_UTF8_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ullm {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

struct Character {
  enum class State : uint8_t {
    kWhole,
    kUnfinished,  // The text ends inside it.
    kBroken,
  };

  char32_t code;  // U+FFFD unless it is whole.
  uint8_t size;   // In bytes.
  State state;
};

// `text` must not be empty.
Character FirstCharacter(std::string_view text);

void AppendUtf8(char32_t code, std::string& text);
bool IsUtf8(std::string_view text);

// For front ends: `text` with U+FFFD for broken UTF-8, and no control characters but newline and
// tab.
std::string PrintableText(std::string_view text);

// Turns the bytes of a model's tokens into whole characters, with U+FFFD for bytes that never
// complete one.
class Utf8Stream {
 public:
  // The characters that `bytes` complete.
  std::string Push(std::string_view bytes);

  // U+FFFD if a character was left unfinished. The stream can then be used again.
  std::string Finish();

 private:
  std::string pending_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_UTF8_H_
