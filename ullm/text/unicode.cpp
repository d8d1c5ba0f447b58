#include "ullm/text/unicode.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "ullm/base/utf8.h"

namespace ullm {
namespace {

// A property of every code point, stored as runs of equal value. Each run is its first code times
// 256, plus the value.
constexpr uint8_t FindInRuns(std::span<const uint32_t> runs, char32_t code) {
  return static_cast<uint8_t>(*std::prev(std::ranges::upper_bound(runs, code << 8 | 0xFFU)));
}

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

struct Decomposition {
  char32_t code;
  char32_t first;
  char32_t second;  // 0 if there is none.
};

// Sorted by code.
constexpr auto kDecompositions = std::to_array<Decomposition>({
#include "ullm/text/unicode/decompositions.inc"
});

// The positions of the decompositions that NFC reverses, sorted by their two parts.
constexpr auto kCompositions = std::to_array<uint16_t>({
#include "ullm/text/unicode/compositions.inc"
});

constexpr auto kCombiningClasses = std::to_array<uint32_t>({
#include "ullm/text/unicode/combining_classes.inc"
});

// A character below this is in NFC, and joins nothing before it.
constexpr char32_t kFirstMark = 0x300;

// Hangul syllables are composed by arithmetic. These are the names in the standard's section 3.12.
constexpr char32_t kSBase = 0xAC00, kLBase = 0x1100, kVBase = 0x1161, kTBase = 0x11A7;
constexpr char32_t kLCount = 19, kVCount = 21, kTCount = 28;

// The character that the two make, or 0.
char32_t Compose(char32_t first, char32_t second) {
  if (first - kLBase < kLCount && second - kVBase < kVCount) {
    return kSBase + ((first - kLBase) * kVCount + (second - kVBase)) * kTCount;
  }
  if (first - kSBase < kLCount * kVCount * kTCount && (first - kSBase) % kTCount == 0 &&
      second > kTBase && second < kTBase + kTCount) {
    return first + (second - kTBase);
  }
  const auto parts = [](uint16_t at) {
    return std::pair(kDecompositions[at].first, kDecompositions[at].second);
  };
  const std::pair wanted(first, second);
  const auto* found = std::ranges::lower_bound(kCompositions, wanted, {}, parts);
  return found != kCompositions.end() && parts(*found) == wanted ? kDecompositions[*found].code : 0;
}

// Collects characters that may affect each other, and writes them out in NFC.
class Cluster {
 public:
  void Add(char32_t code) {
    const auto* found = std::ranges::lower_bound(kDecompositions, code, {}, &Decomposition::code);
    if (found == std::end(kDecompositions) || found->code != code) {
      return codes_.push_back({code, FindInRuns(kCombiningClasses, code)});
    }
    Add(found->first);
    if (found->second != 0) Add(found->second);
  }

  void Flush(std::string& text) {
    SortMarks();
    size_t kept = 0;
    Code* starter = nullptr;
    for (const Code next : codes_) {
      const bool reaches_starter =
          starter != nullptr && (starter == &codes_[kept - 1] || codes_[kept - 1].ccc < next.ccc);
      if (const char32_t joined = reaches_starter ? Compose(starter->code, next.code) : 0) {
        starter->code = joined;
        continue;
      }
      if (next.ccc == 0) starter = &codes_[kept];
      codes_[kept++] = next;
    }
    for (size_t i = 0; i < kept; ++i) AppendUtf8(codes_[i].code, text);
    codes_.clear();
  }

 private:
  struct Code {
    char32_t code;
    uint8_t ccc;  // The canonical combining class; 0 for a starter.
  };

  void SortMarks() {
    for (auto begin = codes_.begin(); begin != codes_.end();) {
      const auto end = std::ranges::find(begin + 1, codes_.end(), 0, &Code::ccc);
      if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, &Code::ccc);
      begin = end;
    }
  }

  std::vector<Code> codes_;
};

}  // namespace

UnicodeClass ClassOf(char32_t code) {
  return code < kAsciiClasses.size() ? kAsciiClasses[code] : Search(code);
}

bool IsPunctuation(char32_t code) { return FindInRuns(kPunctuation, code) != 0; }

size_t CellWidth(char32_t code) { return FindInRuns(kWidths, code); }

std::string ToNfc(std::string_view text) {
  std::string normal;
  Cluster cluster;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    const bool is_broken = character.state != Character::State::kWhole;
    if (is_broken || character.code < kFirstMark) cluster.Flush(normal);
    if (is_broken) {
      normal += text.substr(0, character.size);
    } else {
      cluster.Add(character.code);
    }
    text.remove_prefix(character.size);
  }
  cluster.Flush(normal);
  return normal;
}

size_t SkipSpaces(std::string_view text, size_t at) {
  while (at < text.size()) {
    const Character character = FirstCharacter(text.substr(at));
    if (ClassOf(character.code) != UnicodeClass::kSpace) break;
    at += character.size;
  }
  return at;
}

std::string_view WithoutFinalSpaces(std::string_view text) {
  size_t end = 0;
  for (size_t at = SkipSpaces(text, 0); at < text.size(); at = SkipSpaces(text, end)) {
    end = at + FirstCharacter(text.substr(at)).size;
  }
  return text.substr(0, end);
}

}  // namespace ullm
