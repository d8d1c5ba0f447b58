// Draws the line that is being edited.
#include <algorithm>
#include <utility>

#include "tools/console/console.h"
#include "tools/console/editor.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/text/unicode.h"

namespace ullm::cli {
namespace {

constexpr char32_t kZeroWidthJoiner = 0x200D;

bool ContinuesCharacter(std::u32string_view text, size_t position) {
  if (position == 0 || position >= text.size()) return false;
  if (text[position - 1] < ' ' || text[position] < ' ') return false;
  return CellWidth(text[position]) == 0 || text[position - 1] == kZeroWidthJoiner;
}

bool IsSpace(char32_t code) { return ClassOf(code) == UnicodeClass::kSpace; }

bool IsInWord(char32_t code) {
  return !IsSpace(code) && (ClassOf(code) != UnicodeClass::kOther || CellWidth(code) == 0);
}

size_t StartOfLast(std::u32string_view text, size_t position, bool (*is_in_word)(char32_t)) {
  while (position > 0 && !is_in_word(text[position - 1])) --position;
  while (position > 0 && is_in_word(text[position - 1])) --position;
  return position;
}

// Down is a newline, because the row may not exist yet and the window may have to scroll.
std::string MoveToRow(size_t from, size_t to) {
  return to < from ? Format("\r\33[{}A", from - to) : "\r" + std::string(to - from, '\n');
}

}  // namespace

std::u32string ToCodePoints(std::string_view text) {
  const std::string printable = PrintableText(text);
  std::u32string codes;
  for (std::string_view rest = printable; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    codes += character.code;
    rest.remove_prefix(character.size);
  }
  return codes;
}

std::string ToUtf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t code : text) AppendUtf8(code, bytes);
  return bytes;
}

size_t Line::CharacterBefore(size_t position) const {
  if (position > 0) --position;
  while (ContinuesCharacter(text, position)) --position;
  return position;
}

size_t Line::CharacterAfter(size_t position) const {
  if (position < text.size()) ++position;
  while (ContinuesCharacter(text, position)) ++position;
  return position;
}

size_t Line::WordBefore() const { return StartOfLast(text, cursor, IsInWord); }

size_t Line::WordAfter() const {
  const auto word =
      std::find_if(text.begin() + static_cast<ptrdiff_t>(cursor), text.end(), IsInWord);
  return static_cast<size_t>(std::find_if_not(word, text.end(), IsInWord) - text.begin());
}

size_t Line::SpaceBefore() const {
  return StartOfLast(text, cursor, [](char32_t code) { return !IsSpace(code); });
}

size_t Line::RowStart(size_t position) const {
  return position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
}

size_t Line::RowEnd(size_t position) const {
  return std::min(text.find('\n', position), text.size());
}

void Line::Insert(std::u32string_view more) {
  text.insert(cursor, more);
  cursor += more.size();
}

std::u32string Line::EraseTo(size_t position) {
  const size_t size = std::max(cursor, position) - std::min(cursor, position);
  cursor = std::min(cursor, position);
  std::u32string erased = text.substr(cursor, size);
  text.erase(cursor, size);
  return erased;
}

void Line::Transpose() {
  if (cursor == 0) return;
  if (cursor == RowEnd(cursor)) cursor = CharacterBefore(cursor);
  const std::u32string first = EraseTo(CharacterBefore(cursor));
  cursor = CharacterAfter(cursor);
  Insert(first);
}

size_t CellsOf(std::u32string_view text) {
  size_t cells = 0;
  for (const char32_t code : text) cells += CellWidth(code);
  return cells;
}

void Screen::Draw(std::string_view prompt, const Line& line) {
  Layout layout = Wrap(prompt, line);
  const size_t height = std::min(Window().rows, layout.rows.size());
  const size_t row = layout.cursor.row;
  top_ = std::min({top_, row, layout.rows.size() - height});
  if (row >= top_ + height) top_ = row + 1 - height;
  layout.rows.resize(top_ + height);
  layout.rows.erase(layout.rows.begin(), layout.rows.begin() + static_cast<ptrdiff_t>(top_));
  layout.cursor.row -= top_;
  Show(std::move(layout));
}

void Screen::Finish(std::string_view prompt, const Line& line) {
  Show(Wrap(prompt, {line.text, line.text.size()}));
  if (cursor_.column > 0) PrintStatus("");
  Forget();
}

// Rows are broken here and not by the terminal, because terminals differ at the right margin.
Screen::Layout Screen::Wrap(std::string_view prompt, const Line& line) {
  const size_t columns = Window().columns;
  const size_t indent = CellsOf(ToCodePoints(prompt));
  Layout layout = {{Paint(Style::kAccent, prompt, platform::kStandardError)},
                   {},
                   line.cursor == line.text.size()};
  size_t column = indent;
  const auto new_row = [&](size_t spaces) {
    layout.rows.emplace_back(spaces, ' ');
    column = spaces;
  };
  for (size_t start = 0;;) {
    const size_t end = line.CharacterAfter(start);
    const std::u32string_view character = std::u32string_view{line.text}.substr(start, end - start);
    size_t cells = CellsOf(character);
    // The cursor needs a cell even at a newline or at the end of the text.
    if (column + std::max<size_t>(cells, 1) > columns) new_row(0);
    if (start <= line.cursor) layout.cursor = {layout.rows.size() - 1, column};
    if (character.empty()) return layout;

    if (character == U"\n") {
      new_row(indent);
    } else if (character == U"\t") {
      cells = std::min(kTabWidth - column % kTabWidth, columns - column);
      layout.rows.back().append(cells, ' ');
    } else {
      layout.rows.back() += ToUtf8(character);
    }
    column += cells;
    start = end;
  }
}

void Screen::Show(Layout layout) {
  const std::vector<std::string>& rows = layout.rows;
  const size_t last = rows.size() - 1;
  const auto same = static_cast<size_t>(std::ranges::mismatch(rows, rows_).in1 - rows.begin());
  const size_t first = std::min(same, last);
  const bool changed = rows != rows_;

  std::string output;
  if (changed && cursor_at_end_ && first + 1 == rows_.size() &&
      rows[first].starts_with(rows_[first]) && rows.size() >= rows_.size()) {
    output =
        rows[first].substr(rows_[first].size());  // Typing at the end echoes only the new text.
  } else if (changed) {
    if (!rows_.empty()) output = MoveToRow(cursor_.row, first) + "\33[J";
    output += rows[first];
  }
  for (size_t row = first + 1; row <= last; ++row) output += '\n' + rows[row];

  if (!layout.cursor_at_end || (!changed && !cursor_at_end_)) {
    output += MoveToRow(changed ? last : cursor_.row, layout.cursor.row);
    if (layout.cursor.column > 0) output += Format("\33[{}C", layout.cursor.column);
  }
  PrintPrompt(output);
  rows_ = std::move(layout.rows);
  cursor_ = layout.cursor;
  cursor_at_end_ = layout.cursor_at_end;
}

}  // namespace ullm::cli
