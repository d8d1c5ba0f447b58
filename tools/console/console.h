// Results go to standard output. Everything else that a program says goes to standard error.
#ifndef TOOLS_CONSOLE_CONSOLE_H_
#define TOOLS_CONSOLE_CONSOLE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "platform/platform.h"

namespace ullm::cli {

// Writes to standard output, unbuffered. A closed or full one is an Error.
void Print(std::string_view text);

// Writes `line` and a newline to standard error. Failures are ignored.
void PrintStatus(std::string_view line);

// As PrintStatus, without the newline.
void PrintPrompt(std::string_view text);

// A warning or an error: "ullm: message" on standard error, always on one line.
void PrintNotice(std::string_view message);

// Shows `line` on standard error, which must be a terminal, until anything else is printed.
void ShowTransient(std::string_view line);
void ClearTransient() noexcept;

enum class Style : uint8_t { kBold, kDim, kAccent };

// `text` in that style if `destination` is a terminal and NO_COLOR is not set; otherwise as it is.
std::string Paint(Style style, std::string_view text, platform::Handle destination);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_CONSOLE_H_
