#ifndef TOOLS_CONSOLE_SUGGEST_H_
#define TOOLS_CONSOLE_SUGGEST_H_

#include <optional>
#include <span>
#include <string_view>

namespace ullm::cli {

// The one of `known` that `typed` most likely misspells or abbreviates, if any is near enough.
std::optional<std::string_view> Suggest(std::string_view typed,
                                        std::span<const std::string_view> known);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_SUGGEST_H_
