// Text that the user supplies: prompts, messages and documents.
#ifndef TOOLS_ULLM_COMMON_TEXT_INPUT_H_
#define TOOLS_ULLM_COMMON_TEXT_INPUT_H_

#include <string>
#include <string_view>

namespace ullm::cli {

void WarnUnlessUtf8(std::string_view source, bool is_utf8);

// A text file in UTF-8 with LF line ends. Warns if it was not UTF-8 or UTF-16.
std::string ReadTextFile(const std::string& path);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_TEXT_INPUT_H_
