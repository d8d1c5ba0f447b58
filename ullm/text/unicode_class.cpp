#include "ullm/text/unicode_class.h"

#include <array>

#include "ullm/text/unicode/runs.h"

namespace ullm {
namespace {

constexpr auto kClasses = std::to_array<uint32_t>({
#include "ullm/text/unicode/classes.inc"
});

constexpr auto kPunctuation = std::to_array<uint32_t>({
#include "ullm/text/unicode/punctuation.inc"
});

constexpr auto kWidths = std::to_array<uint32_t>({
#include "ullm/text/unicode/widths.inc"
});

constexpr UnicodeClass Search(char32_t code) {
  return static_cast<UnicodeClass>(FindInRuns(kClasses, code));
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

bool IsPunctuation(char32_t code) { return FindInRuns(kPunctuation, code) != 0; }

size_t CellWidth(char32_t code) { return FindInRuns(kWidths, code); }

}  // namespace ullm
