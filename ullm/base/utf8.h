// UTF-8, and text files in the encodings and with the line ends that people's editors give them.
#ifndef ULLM_BASE_UTF8_H_
#define ULLM_BASE_UTF8_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "ullm/base/bytes.h"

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
size_t CountCharacters(std::string_view text);

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }  // These two are for ASCII.
constexpr bool IsLetter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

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

struct FileText {
  std::string text;
  bool is_utf8 = true;  // If not, the file's odd bytes are kept, and the user deserves a warning.
};

// Whether it begins with UTF-16's byte order mark, in either order.
bool IsUtf16(Bytes file);

// Turns UTF-16 into UTF-8 and drops a byte order mark. A NUL is an Error.
FileText DecodeText(Bytes file);

// CRLF and CR become LF, and one final newline goes.
std::string WithPlainLineEnds(std::string_view text);
FileText CleanText(Bytes file);  // Both of those, for prompts.

}  // namespace ullm

#endif  // ULLM_BASE_UTF8_H_
