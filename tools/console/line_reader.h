#ifndef TOOLS_CONSOLE_LINE_READER_H_
#define TOOLS_CONSOLE_LINE_READER_H_

#include <optional>
#include <string>

namespace ullm::cli {

// Standard input, a line at a time. Lines may be of any length and end in LF, CRLF or CR; a file
// may be UTF-16, and may begin with a byte order mark.
class LineReader {
 public:
  // Without its end. Nothing at the end of the input.
  std::optional<std::string> Next();

 private:
  bool ReadMore();
  void DecodeStart();

  std::string buffer_;
  bool started_ = false;
  bool ended_ = false;
  bool after_return_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_LINE_READER_H_
