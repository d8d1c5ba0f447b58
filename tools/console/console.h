// What a program reads and shows. Results go to standard output, and everything else to standard
// error.
#ifndef TOOLS_CONSOLE_CONSOLE_H_
#define TOOLS_CONSOLE_CONSOLE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "platform/platform.h"

namespace ullm::cli {

enum class Style : uint8_t { kPlain, kDim, kAccent };
inline constexpr size_t kTabWidth = 8;

// Writes to standard output, unbuffered. A closed or full one is an Error.
void Print(std::string_view text);

// Writes `line`, without control characters, and a newline to standard error. Failures are ignored.
void PrintStatus(std::string_view line, Style style = Style::kPlain);

// As PrintStatus, but exactly as given, so it may hold escape sequences.
void PrintPrompt(std::string_view text);

// A warning or an error: "ullm: message" on standard error, always on one line.
void PrintNotice(std::string_view message);

// The size of the window on standard error; 24 by 80 if it is unknown.
platform::WindowSize Window();

// Shows `line` on standard error, which must be a terminal, until anything else is printed.
void ShowTransient(std::string_view line);
void ClearTransient() noexcept;

// `text` in that style if `destination` is a terminal and NO_COLOR is not set; otherwise as it is.
std::string Paint(Style style, std::string_view text, platform::Handle destination);

// "Converting: 42%, 1 min 10 s left" on standard error. On a terminal it is one line, redrawn, and
// gone when the work is. Anywhere else it is a plain line now and then, so short jobs say nothing.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough to call often. `detail` goes at the end of the line.
  void Update(uint64_t done, uint64_t total, std::string_view detail = {});

 private:
  std::string label_;
  bool on_terminal_;
  double started_;
  double next_due_;
};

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

// Is given the start of a text, and throws if the whole must be too long.
using SizeCheck = std::function<void(std::string_view start)>;

// Appends `more`, and calls `check` each time that the size has doubled.
void AppendChecked(std::string& text, std::string_view more, const SizeCheck& check);

// Appends what one read gives. Returns false at the end of the file. Errors begin with `name`.
bool ReadMore(platform::Handle file, std::string_view name, std::string& text,
              const SizeCheck& check = {});

// Standard input, a line at a time. Lines may be of any length and end in LF, CRLF or CR; a file
// may be UTF-16, and may begin with a byte order mark.
class LineReader {
 public:
  // The line has no line end. Empty at the end of the input.
  std::optional<std::string> Next(const SizeCheck& check);

 private:
  bool Fill(const SizeCheck& check = {});
  void DecodeStart();

  std::string buffer_;
  bool started_ = false;
  bool ended_ = false;
  bool after_return_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_CONSOLE_H_
