// The regular expressions that byte-level BPE splits text with, written as scanners.

#include <algorithm>
#include <array>
#include <utility>

#include "ullm/base/utf8.h"
#include "ullm/text/bpe.h"
#include "ullm/text/unicode.h"

namespace ullm {
namespace {

using enum UnicodeClass;

constexpr std::string_view kLineEnds = "\r\n";

// Each rule returns the offset at which its match ends: 0 if there is none.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  // 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
  size_t Gpt2() const {
    if (const size_t end = Contraction(/*any_case=*/false)) return end;
    const size_t start = AfterOptionalSpace();
    for (const UnicodeClass kind : {kLetter, kNumber, kOther}) {
      if (Is(kind, start)) return Run(kind, start);
    }
    return Spaces();
  }

  // Every digit is cut out first, so to what precedes it, it looks like the end of the text.
  size_t SmolLm() const {
    if (Is(kNumber, 0)) return After(0);
    if (const size_t end = Run(kSpace, 0); Is(kNumber, end)) return end;
    return Gpt2();
  }

  // (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|
  //  ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+
  // Qwen's differs only in having \p{N} for \p{N}{1,3}.
  size_t Llama3(size_t max_digits) const {
    if (const size_t end = Contraction(/*any_case=*/true)) return end;
    if (Is(kNumber, 0)) return Run(kNumber, 0, max_digits);
    if (Is(kLetter, 0) || (text_[0] != '\r' && text_[0] != '\n' && Is(kLetter, After(0)))) {
      return Run(kLetter, After(0));
    }
    if (const size_t start = AfterOptionalSpace(); Is(kOther, start)) {
      return std::min(text_.find_first_not_of(kLineEnds, Run(kOther, start)), text_.size());
    }
    const size_t last_line_end = text_.substr(0, Run(kSpace, 0)).find_last_of(kLineEnds);
    return last_line_end != std::string_view::npos ? last_line_end + 1 : Spaces();
  }

  // Cuts at [\p{P}$+<=>^~|]+, then as GPT-2, then at \p{N}+, then at [0-9][0-9][0-9].
  size_t Default() const {
    if (IsSign(0)) return While([&](size_t at) { return IsSign(at); }, 0);
    if (const size_t end = Run(kSpace, 0); IsSign(end)) return end;
    const size_t start = AfterOptionalSpace();
    if (Is(kOther, start)) {
      return While([&](size_t at) { return Is(kOther, at) && !IsSign(at); }, start);
    }
    if (!Is(kNumber, start)) return Gpt2();
    if (start != 0) return start;
    if (HasThreeDigits(0)) return 3;
    return While([&](size_t at) { return Is(kNumber, at) && !HasThreeDigits(at); }, 0);
  }

 private:
  bool IsSign(size_t at) const {
    constexpr std::string_view kSymbols = "$+<=>^~|";
    return at < text_.size() && (kSymbols.find(text_[at]) != std::string_view::npos ||
                                 IsPunctuation(FirstCharacter(text_.substr(at)).code));
  }

  bool HasThreeDigits(size_t at) const {
    return std::ranges::count_if(text_.substr(at, 3), IsDigit) == 3;
  }

  template <class Test>
  size_t While(const Test& test, size_t at) const {
    while (test(at)) at = After(at);
    return at;
  }

  size_t Contraction(bool any_case) const {
    static constexpr std::array<std::string_view, 7> kEndings = {"s", "t",  "re", "ve",
                                                                 "m", "ll", "d"};
    constexpr std::string_view kLongS = "'\xC5\xBF";  // U+017F, which Unicode folds to s.
    if (text_[0] != '\'') return 0;
    if (any_case && text_.starts_with(kLongS)) return kLongS.size();
    const auto same = [&](char c, char lower) {
      return c == lower || (any_case && c == lower - 'a' + 'A');
    };
    for (const std::string_view ending : kEndings) {
      if (std::ranges::equal(text_.substr(1, ending.size()), ending, same)) {
        return 1 + ending.size();
      }
    }
    return 0;
  }

  // A run of white space leaves its last character to the word that follows.
  size_t Spaces() const {
    size_t last = 0;
    while (Is(kSpace, After(last))) last = After(last);
    return last == 0 || After(last) == text_.size() ? After(last) : last;
  }

  size_t Run(UnicodeClass kind, size_t at, size_t most = SIZE_MAX) const {
    for (; most > 0 && Is(kind, at); --most) at = After(at);
    return at;
  }

  bool Is(UnicodeClass kind, size_t at) const {
    return at < text_.size() && ClassOf(FirstCharacter(text_.substr(at)).code) == kind;
  }

  size_t After(size_t at) const { return at + FirstCharacter(text_.substr(at)).size; }
  size_t AfterOptionalSpace() const { return text_[0] == ' ' ? 1 : 0; }

  std::string_view text_;
};

}  // namespace

std::string_view TakeWord(Splitter splitter, std::string_view& text) {
  const Scanner scanner(text);
  size_t size = 0;
  if (splitter == Splitter::kGpt2) size = scanner.Gpt2();
  if (splitter == Splitter::kSmolLm) size = scanner.SmolLm();
  if (splitter == Splitter::kLlama3) size = scanner.Llama3(/*max_digits=*/3);
  if (splitter == Splitter::kQwen2) size = scanner.Llama3(/*max_digits=*/1);
  if (splitter == Splitter::kDefault) size = scanner.Default();
  return std::exchange(text, text.substr(size)).substr(0, size);
}

}  // namespace ullm
