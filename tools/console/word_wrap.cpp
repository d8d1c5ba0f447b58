#include "tools/console/word_wrap.h"

#include <algorithm>
#include <utility>

#include "ullm/text/unicode_class.h"
#include "ullm/text/utf8.h"

namespace ullm::cli {
namespace {

constexpr size_t kLongestWord = 20;
constexpr size_t kTabStop = 8;

}  // namespace

std::string WordWrap::Push(std::string_view text) {
  if (columns_ == 0) return std::string(text);
  std::string shown;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.code == '\n') {
      shown += Flush() + '\n';
      column_ = 0;
    } else {
      if (character.code == ' ' && !held_.ends_with(' ')) shown += Flush();
      const size_t width = character.code == '\t' ? kTabStop - (column_ + held_width_) % kTabStop
                                                  : CellWidth(character.code);
      Place(text.substr(0, character.size), width, shown);
    }
    text.remove_prefix(character.size);
  }
  return shown;
}

std::string WordWrap::Flush() {
  column_ += std::exchange(held_width_, 0);
  return std::exchange(held_, {});
}

void WordWrap::Place(std::string_view character, size_t width, std::string& shown) {
  held_ += character;
  held_width_ += width;
  // The last column stays empty: terminals differ on when a full line wraps.
  if (column_ + held_width_ >= columns_) {
    const size_t spaces = std::min(held_.find_first_not_of(' '), held_.size());
    held_.erase(0, spaces);
    held_width_ -= spaces;
    shown += '\n';
    column_ = 0;
  }
  if (!held_.starts_with(' ') || column_ + kLongestWord < columns_) shown += Flush();
}

}  // namespace ullm::cli
