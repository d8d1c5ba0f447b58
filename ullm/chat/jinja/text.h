// A template's strings, which know for each byte who wrote it, and Python's methods on them.
#ifndef ULLM_CHAT_JINJA_TEXT_H_
#define ULLM_CHAT_JINJA_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ullm::jinja {

// While one lives, Spend() on its thread fails after `steps` in all. Whatever copies or searches
// spends a step for each value or 16 bytes, so this bounds memory and output as well as time.
class StepLimit {
 public:
  explicit StepLimit(uint64_t steps);
  StepLimit(const StepLimit&) = delete;
  ~StepLimit();
};

void Spend(uint64_t steps);
void SpendOnSearch(std::string_view text, std::string_view wanted);

// A byte is trusted if the template wrote it, and only trusted bytes may spell a control token.
// Each operation copies the marks with the bytes, so no user's byte ever becomes trusted.
class Text {
 public:
  Text() = default;
  Text(std::string_view bytes, bool trusted) { Append(bytes, trusted); }

  void Append(std::string_view bytes, bool trusted = true);
  void Append(const Text& text, size_t begin = 0, size_t end = std::string::npos);
  Text Slice(size_t begin, size_t end = std::string::npos) const;

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool trusted(size_t at) const { return marks_[at] != 0; }

 private:
  std::string bytes_;
  std::string marks_;
};

bool IsSpace(char32_t code);

// Where each code point begins, and then the size.
std::vector<size_t> CharacterOffsets(std::string_view text);

// Without white space, or else any of `characters`, at its ends.
enum class Ends : uint8_t { kLeft, kRight, kBoth };
Text Strip(const Text& text, Ends ends, std::optional<std::string_view> characters = {});

// At each `separator`, or else at runs of white space. A negative `limit` is none.
std::vector<Text> Split(const Text& text, std::optional<std::string_view> separator, int64_t limit);

// Only ASCII letters change.
enum class Case : uint8_t { kLower, kUpper, kCapitalized, kTitle };
Text ChangeCase(const Text& text, Case wanted);

Text EscapeHtml(const Text& text);

// A string literal, as repr() or json.dumps() writes it.
enum class Quoting : uint8_t { kPython, kJson, kAsciiJson };
void AppendQuoted(const Text& text, Quoting quoting, Text& out);

// strftime(), in UTC.
Text FormatTime(const Text& format, int64_t unix_seconds);

}  // namespace ullm::jinja

#endif  // ULLM_CHAT_JINJA_TEXT_H_
