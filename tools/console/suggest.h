#ifndef TOOLS_CONSOLE_SUGGEST_H_
#define TOOLS_CONSOLE_SUGGEST_H_

#include <span>
#include <string>
#include <string_view>

namespace ullm::cli {

// The words of `known` that `typed` most likely abbreviates or misspells, joined by " or ". Empty
// if none is close.
std::string Suggest(std::string_view typed, std::span<const std::string_view> known);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_SUGGEST_H_
