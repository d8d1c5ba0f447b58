#include "ullm/text/unicode_class.h"

#include <algorithm>
#include <array>
#include <iterator>

namespace ullm {
namespace {

// For each run of characters of one class, its first code times 16, plus the class.
constexpr auto kRuns = std::to_array<uint32_t>({
#include "ullm/text/unicode_runs.inc"
});

constexpr UnicodeClass Search(char32_t code) {
  const uint32_t run = *std::prev(std::ranges::upper_bound(kRuns, code << 4 | 0xFU));
  return static_cast<UnicodeClass>(run & 0xF);
}

constexpr auto kAsciiClasses = [] {
  std::array<UnicodeClass, 128> classes{};
  for (char32_t code = 0; code < classes.size(); ++code) classes[code] = Search(code);
  return classes;
}();

}  // namespace

UnicodeClass ClassOf(char32_t code) {
  return code < kAsciiClasses.size() ? kAsciiClasses[code] : Search(code);
}

}  // namespace ullm
