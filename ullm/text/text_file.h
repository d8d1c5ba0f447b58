// Text files, in the encodings and with the line ends that people's editors give them.
#ifndef ULLM_TEXT_TEXT_FILE_H_
#define ULLM_TEXT_TEXT_FILE_H_

#include <string>

#include "ullm/base/byte_order.h"

namespace ullm {

struct FileText {
  std::string text;
  bool is_utf8 = true;  // If not, the file's odd bytes are kept, and the user deserves a warning.
};

// Whether it begins with UTF-16's byte order mark, in either order.
bool IsUtf16(Bytes file);

// Turns UTF-16 into UTF-8 and drops a byte order mark. A NUL is an Error.
FileText DecodeText(Bytes file);

// DecodeText(), after which CRLF and CR become LF and one final newline goes. For prompts.
FileText CleanText(Bytes file);

}  // namespace ullm

#endif  // ULLM_TEXT_TEXT_FILE_H_
