// Reading input whose size is not known in advance.
#ifndef TOOLS_CONSOLE_INPUT_H_
#define TOOLS_CONSOLE_INPUT_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "platform/platform.h"

namespace ullm::cli {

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

#endif  // TOOLS_CONSOLE_INPUT_H_
