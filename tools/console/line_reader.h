#ifndef TOOLS_CONSOLE_LINE_READER_H_
#define TOOLS_CONSOLE_LINE_READER_H_

#include <optional>
#include <string>

#include "tools/console/input.h"

namespace ullm::cli {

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

#endif  // TOOLS_CONSOLE_LINE_READER_H_
