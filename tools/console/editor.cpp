#include "tools/console/editor.h"

#include <algorithm>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"

namespace ullm::cli {
namespace {

constexpr std::string_view kCtrlD = "\4";
constexpr std::string_view kCtrlR = "\22";
constexpr std::string_view kBackspace = "\b \177";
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
    if (key.IsAnyOf(kCtrlR)) key = Search();
    const std::u32string& text = line_.text;
    interrupted_ = key.IsAnyOf(kCtrlC);
    if (key.code == Key::kClosed || (text.empty() && (interrupted_ || key.IsAnyOf(kCtrlD)))) {
      screen_.Finish(prompt_, line_);
      return std::nullopt;
    }
    // The caller joins lines that end in a backslash, however fast they were sent.
    const bool is_continued = text.ends_with('\\') && line_.RowStart(text.size()) == 0;
    if (key.code == Key::kEnter || (key.code == Key::kPastedEnter && is_continued)) {
      screen_.Finish(prompt_, line_);
      return ToUtf8(text);
    }
    follows_kill_ = std::exchange(has_killed_, false);
    Edit(key);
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

// xterm, Terminal, rxvt and the Linux console each send their own sequences. \33 is Escape, and \1
// to \32 are Ctrl-A to Ctrl-Z.
void LineEditor::Edit(const Key& key) {
  size_t& cursor = line_.cursor;
  const size_t before = line_.CharacterBefore(cursor);
  const size_t after = line_.CharacterAfter(cursor);
  if (key.code == Key::kText) line_.Insert(ToCodePoints(key.bytes));
  if (key.code == Key::kPastedEnter) line_.Insert(U"\n");
  if (key.IsAnyOf("\t")) Complete();
  if (key.IsAnyOf("\2 \33[D \33OD")) cursor = before;
  if (key.IsAnyOf("\6 \33[C \33OC")) cursor = after;
  if (key.IsAnyOf("\33b \33[1;5D \33[1;3D \33[5D")) cursor = line_.WordBefore();
  if (key.IsAnyOf("\33f \33[1;5C \33[1;3C \33[5C")) cursor = line_.WordAfter();
  if (key.IsAnyOf("\1 \33[H \33OH \33[1~ \33[7~")) cursor = line_.RowStart(cursor);
  if (key.IsAnyOf("\5 \33[F \33OF \33[4~ \33[8~")) cursor = line_.RowEnd(cursor);
  if (key.IsAnyOf("\20 \33[A \33OA")) MoveVertically(/*up=*/true);
  if (key.IsAnyOf("\16 \33[B \33OB")) MoveVertically(/*up=*/false);
  if (key.IsAnyOf(kBackspace)) line_.EraseTo(before);
  if (key.IsAnyOf("\4 \33[3~")) line_.EraseTo(after);
  if (key.IsAnyOf("\33\177 \33\b")) Kill(line_.WordBefore());
  if (key.IsAnyOf("\33d")) Kill(line_.WordAfter());
  if (key.IsAnyOf("\27")) Kill(line_.SpaceBefore());
  // At the edge of a row, these two take the newline.
  if (key.IsAnyOf("\25")) Kill(std::min(line_.RowStart(cursor), before));
  if (key.IsAnyOf("\13")) Kill(std::max(line_.RowEnd(cursor), after));
  if (key.IsAnyOf("\31")) line_.Insert(killed_);
  if (key.IsAnyOf("\24")) line_.Transpose();
  if (key.IsAnyOf(kCtrlC)) {
    killed_ = std::exchange(line_, {}).text;
    entry_ = entries_.size() - 1;
  } else if (key.IsAnyOf("\14")) {
    PrintPrompt("\33[H\33[2J");
    screen_.Forget();
  }
}

// Consecutive kills accumulate, as in Emacs.
void LineEditor::Kill(size_t position) {
  has_killed_ = true;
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
    if (key.code == Key::kText && key.bytes.find_first_of("\n\t") == std::string::npos) {
      query.Insert(ToCodePoints(key.bytes));
      end = std::min(entry_ + 1, origin);
    } else if (key.IsAnyOf(kBackspace)) {
      query.EraseTo(query.CharacterBefore(query.cursor));
    } else if (key.IsAnyOf(kCtrlR)) {
      end = entry_;
    } else {
      if (!key.IsAnyOf("\3 \7 \33")) return key;
      Recall(origin);
      return {Key::kControl};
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
