#include "tools/console/editor.h"

#include <algorithm>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/format.h"

namespace ullm::cli {
namespace {

constexpr size_t kMaxListed = 100;

void PrintInColumns(const std::vector<Completion>& completions) {
  std::vector<std::u32string> labels;
  size_t width = 0;
  for (size_t i = 0; i < std::min(completions.size(), kMaxListed); ++i) {
    labels.push_back(ToCodePoints(completions[i].label));
    width = std::max(width, CellsOf(labels.back()) + 2);
  }
  const size_t per_row = std::max<size_t>(Window().columns / width, 1);
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    const bool ends_row = (i + 1) % per_row == 0 || i + 1 == labels.size();
    text += ToUtf8(labels[i]) + (ends_row ? "\n" : std::string(width - CellsOf(labels[i]), ' '));
  }
  if (completions.size() > kMaxListed) {
    text += Format("and {} more\n", completions.size() - kMaxListed);
  }
  PrintPrompt(text);
}

bool IsKill(Key::Code code) { return code >= Key::kKillWordLeft && code <= Key::kKillToEnd; }

bool IsQuote(char c) { return c == '"' || c == '\''; }

// A backslash before anything else is part of the name.
bool IsEscapable(char c) {
  return std::string_view(R"( \'"()[]{}<>&|;$`*?!#~^=,:@%+)").find(c) != std::string_view::npos;
}

std::string Unescape(std::string_view typed) {
  if (!typed.empty() && IsQuote(typed[0])) {
    const bool is_closed = typed.size() > 1 && typed.back() == typed[0];
    std::string name(typed.substr(1, typed.size() - (is_closed ? 2 : 1)));
    constexpr std::string_view kQuotedQuote = R"('\'')";  // As Linux's terminals write it.
    for (size_t at = 0; (at = name.find(kQuotedQuote, at)) != std::string::npos; ++at) {
      name.replace(at, kQuotedQuote.size(), 1, '\'');
    }
    return name;
  }
  std::string name;
  for (size_t i = 0; i < typed.size(); ++i) {
    if (typed[i] == '\\' && i + 1 < typed.size() && IsEscapable(typed[i + 1])) ++i;
    name += typed[i];
  }
  return name;
}

std::string Escape(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    if (c == ' ' || c == '\\' || IsQuote(c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string ExpandHome(const std::string& name) {
  const auto home = platform::Environment("HOME");
  return home && name.starts_with("~/") ? JoinPath(*home, name.substr(2)) : name;
}

}  // namespace

bool LineEditor::IsSupported() {
  return platform::IsTerminal(platform::kStandardInput) &&
         platform::IsTerminal(platform::kStandardError) && platform::Environment("TERM") != "dumb";
}

std::optional<std::string> LineEditor::ReadLine(std::string_view prompt) {
  prompt_ = prompt;
  line_ = {};
  entries_ = history_;
  entry_ = entries_.size();
  entries_.emplace_back();
  has_idle_work_ = hooks_.idle != nullptr;
  screen_.Forget();

  while (true) {
    Key key = NextKey(prompt_);
    if (key.code == Key::kSearch) key = Search();
    const std::u32string& text = line_.text;
    interrupted_ = key.code == Key::kInterrupt;
    if (key.code == Key::kClosed ||
        (text.empty() && (interrupted_ || key.code == Key::kEndOrDelete))) {
      screen_.Finish(prompt_, line_);
      return std::nullopt;
    }
    // The caller joins lines that end in a backslash, however fast they were sent.
    const bool is_continued = text.ends_with('\\') && line_.RowStart(text.size()) == 0;
    if (key.code == Key::kEnter || (key.code == Key::kPastedEnter && is_continued)) {
      screen_.Finish(prompt_, line_);
      return ToUtf8(text);
    }
    Edit(key);
    follows_kill_ = IsKill(key.code);
  }
}

bool LineEditor::AddToHistory(const std::string& line) {
  if (!history_.empty() && history_.back() == line) return false;
  history_.push_back(line);
  return true;
}

// The screen is drawn only when no key is waiting, so a paste is drawn once.
Key LineEditor::NextKey(std::string_view prompt) {
  while (true) {
    if (!keyboard_.HasKey()) {
      screen_.Draw(prompt, line_);
      do {
        has_idle_work_ = has_idle_work_ && hooks_.idle();
      } while (has_idle_work_ && !keyboard_.Wait(0));
    }
    Key key = keyboard_.Next();
    if (key.code == Key::kResized) {
      screen_.Invalidate();
    } else if (key.code == Key::kResumed) {
      PrintPrompt("\r\33[J");
      screen_.Forget();
    } else {
      return key;
    }
  }
}

void LineEditor::Edit(const Key& key) {
  size_t& cursor = line_.cursor;
  // clang-format off
  switch (key.code) {
    case Key::kText:          line_.Insert(key.text); break;
    case Key::kPastedEnter:   line_.Insert(U"\n"); break;
    case Key::kYank:          line_.Insert(killed_); break;
    case Key::kTab:           Complete(); break;
    case Key::kLeft:          cursor = line_.CharacterBefore(cursor); break;
    case Key::kRight:         cursor = line_.CharacterAfter(cursor); break;
    case Key::kWordLeft:      cursor = line_.WordBefore(); break;
    case Key::kWordRight:     cursor = line_.WordAfter(); break;
    case Key::kHome:          cursor = line_.RowStart(cursor); break;
    case Key::kEnd:           cursor = line_.RowEnd(cursor); break;
    case Key::kUp:
    case Key::kDown:          MoveVertically(key.code == Key::kUp); break;
    case Key::kBackspace:     line_.EraseTo(line_.CharacterBefore(cursor)); break;
    case Key::kDelete:
    case Key::kEndOrDelete:   line_.EraseTo(line_.CharacterAfter(cursor)); break;
    case Key::kKillWordLeft:  Kill(line_.WordBefore()); break;
    case Key::kKillWordRight: Kill(line_.WordAfter()); break;
    case Key::kKillToSpace:   Kill(line_.SpaceBefore()); break;
    // At the edge of a row, these two take the newline.
    case Key::kKillToStart:   Kill(std::min(line_.RowStart(cursor), line_.CharacterBefore(cursor))); break;
    case Key::kKillToEnd:     Kill(std::max(line_.RowEnd(cursor), line_.CharacterAfter(cursor))); break;
    case Key::kTranspose:     line_.Transpose(); break;
    // clang-format on
    case Key::kInterrupt:
      killed_ = std::exchange(line_, {}).text;
      entry_ = entries_.size() - 1;
      break;
    case Key::kClearScreen:
      PrintPrompt("\33[H\33[2J");
      screen_.Forget();
      break;
    default:
      break;
  }
}

// Consecutive kills accumulate, as in Emacs.
void LineEditor::Kill(size_t position) {
  if (position == line_.cursor) return;
  if (!follows_kill_) killed_.clear();
  const size_t place = position < line_.cursor ? 0 : killed_.size();
  killed_.insert(place, line_.EraseTo(position));
}

// Moves between the rows of a line that has newlines, and from its first or last row into the
// history.
void LineEditor::MoveVertically(bool up) {
  const size_t start = line_.RowStart(line_.cursor);
  const size_t end = line_.RowEnd(line_.cursor);
  if (up ? start > 0 : end < line_.text.size()) {
    const size_t row = up ? line_.RowStart(start - 1) : end + 1;
    const size_t position = std::min(row + line_.cursor - start, line_.RowEnd(row));
    line_.cursor = position == row ? row : line_.CharacterAfter(position - 1);
  } else if (up ? entry_ > 0 : entry_ + 1 < entries_.size()) {
    Recall(up ? entry_ - 1 : entry_ + 1);
  }
}

void LineEditor::Recall(size_t index) {
  entries_[entry_] = ToUtf8(line_.text);
  entry_ = index;
  line_.text = ToCodePoints(entries_[index]);
  line_.cursor = line_.text.size();
}

// Incremental search, backwards through the history. Returns the key that ended it.
Key LineEditor::Search() {
  const size_t origin = entry_;
  Line query;
  for (bool found = true;;) {
    const std::string shown = ToUtf8(query.text.substr(0, Window().columns / 4));
    Key key = NextKey(Format("{} '{}': ", found ? "search" : "no", shown));
    size_t end = origin;  // Entries before this are searched.
    if (key.code == Key::kText && key.text.find_first_of(U"\n\t") == std::u32string::npos) {
      query.Insert(key.text);
      end = std::min(entry_ + 1, origin);
    } else if (key.code == Key::kBackspace) {
      query.EraseTo(query.CharacterBefore(query.cursor));
    } else if (key.code == Key::kSearch) {
      end = entry_;
    } else {
      if (key.code != Key::kCancel && key.code != Key::kInterrupt) return key;
      Recall(origin);
      return {Key::kCancel};
    }
    const std::string wanted = ToUtf8(query.text);
    while (end > 0 && entries_[end - 1].find(wanted) == std::string::npos) --end;
    found = end > 0;
    if (found) Recall(end - 1);
  }
}

// Extends the text as far as all completions agree. If that adds nothing, lists them.
void LineEditor::Complete() {
  const std::u32string typed = line_.text.substr(0, line_.cursor);
  const auto completions = hooks_.complete ? hooks_.complete(ToUtf8(typed)) : std::nullopt;
  if (!completions) return line_.Insert(U"\t");
  if (completions->empty()) return;

  std::u32string shared = ToCodePoints(completions->front().text);
  for (const Completion& completion : *completions) {
    shared.erase(std::ranges::mismatch(shared, ToCodePoints(completion.text)).in1, shared.end());
  }
  if (shared != typed) {
    line_.EraseTo(0);
    line_.Insert(shared);
  } else if (completions->size() > 1) {
    screen_.Finish(prompt_, line_);
    PrintInColumns(*completions);
  }
}

std::string ParseTypedPath(std::string_view typed) { return ExpandHome(Unescape(typed)); }

std::vector<Completion> CompletePath(std::string_view typed) {
  const std::string name = Unescape(typed);
  const std::string folder = name.substr(0, name.rfind('/') + 1);
  const std::string start = name.substr(folder.size());
  std::vector<Completion> completions;
  try {
    for (const FolderEntry& entry : ListFolder(folder.empty() ? "." : ExpandHome(folder))) {
      if (!entry.name.starts_with(start) || (start.empty() && entry.name.starts_with('.'))) {
        continue;
      }
      const bool is_folder = entry.status.kind == platform::FileKind::kFolder;
      const std::string label = is_folder ? entry.name + '/' : entry.name;
      completions.push_back({Escape(folder + label), label});
    }
  } catch (const Error&) {
    return {};  // The folder is missing or unreadable.
  }
  return completions;
}

}  // namespace ullm::cli
