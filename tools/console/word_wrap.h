#ifndef TOOLS_CONSOLE_WORD_WRAP_H_
#define TOOLS_CONSOLE_WORD_WRAP_H_

#include <string>
#include <string_view>

namespace ullm::cli {

// Breaks a stream of text into lines between words. Text passes at once, except for a word that
// begins near the margin, which waits until its length is known.
class WordWrap {
 public:
  explicit WordWrap(size_t columns) : columns_(columns) {}  // With 0, nothing is changed.

  // Each returns what to show now. `text` is whole UTF-8 characters.
  std::string Push(std::string_view text);
  std::string Flush();

 private:
  void Place(std::string_view character, size_t width, std::string& shown);

  size_t columns_;
  size_t column_ = 0;
  std::string held_;  // Spaces, and then the start of a word.
  size_t held_width_ = 0;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_WORD_WRAP_H_
