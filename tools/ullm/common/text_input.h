// Text that the user supplies: prompts, messages and documents.
#ifndef TOOLS_ULLM_COMMON_TEXT_INPUT_H_
#define TOOLS_ULLM_COMMON_TEXT_INPUT_H_

#include <string>
#include <string_view>

#include "tools/console/input.h"

namespace ullm::cli {

void WarnUnlessUtf8(std::string_view source, bool is_utf8);

// "standard input" for "-", and otherwise the path.
std::string NameOfInput(const std::string& path);

// A text file, or standard input for "-", in UTF-8 with LF line ends. Warns about other encodings
// and rich text. Errors name the file and its `role`. Reading stops as soon as `check` throws.
std::string ReadTextFile(const std::string& path, std::string_view role = "the text",
                         const SizeCheck& check = {});

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_TEXT_INPUT_H_
