// Text as HTML. All of it is escaped, so the only elements are those that are written here.
#include <algorithm>
#include <utility>

#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::server {
namespace {

// A marker that is not closed within this many bytes is ordinary text.
constexpr size_t kMaxSpanBytes = 300;
constexpr size_t kMaxListDepth = 8;

constexpr std::pair<std::string_view, std::string_view> kSpans[] = {
    {"`", "<code>{}</code>"},      {"``", "<code>{}</code>"},
    {"*", "<em>{}</em>"},          {"_", "<em>{}</em>"},
    {"**", "<strong>{}</strong>"}, {"***", "<strong><em>{}</em></strong>"},
};

// How many bytes at the start of `text` are in `set`.
size_t Leading(std::string_view text, std::string_view set) {
  return std::min(text.find_first_not_of(set), text.size());
}

bool IsAlphanumeric(char c) { return IsDigit(c) || IsLetter(c); }

// Where the `marker` that begins `text` is closed, or 0.
size_t FindClosing(std::string_view text, std::string_view marker, bool is_whole) {
  for (size_t at = marker.size(); (at = text.find(marker[0], at)) < kMaxSpanBytes;) {
    const size_t end = at + Leading(text.substr(at), marker.substr(0, 1));
    if (end == text.size() && !is_whole) break;
    const bool ends_word =
        text[at - 1] != ' ' && (end == text.size() || !IsAlphanumeric(text[end]));
    if (end - at == marker.size() && (ends_word || marker[0] == '`')) return at;
    at = end;
  }
  return 0;
}

}  // namespace

std::string Escape(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
  std::string html;
  for (const char& letter : PrintableText(text)) {
    const size_t special = kSpecial.find(letter);
    html += special == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[special];
  }
  return html;
}

// Lynx and Safari 2 have no "white-space: pre-wrap".
std::string Paragraphs(std::string_view text, char last) {
  std::string html;
  for (const char letter : Escape(text)) {
    if (letter == '\n') {
      html += "<br>\n";
    } else if (letter == '\t') {
      html += "&nbsp;&nbsp;&nbsp; ";
    } else if (letter == ' ' && (last == ' ' || last == '\n')) {
      html += "&nbsp;";
    } else {
      html += letter;
    }
    last = letter;
  }
  return html;
}

std::string Markdown::Push(std::string_view text) {
  pending_ += PrintableText(text);
  for (std::string_view rest = pending_;;) {
    const size_t newline = rest.find('\n');
    const bool is_whole = newline != std::string_view::npos;
    std::string_view line = rest.substr(0, newline);
    in_line_ = in_line_ || BeginLine(line, is_whole);
    if (in_line_ && fence_.empty()) Inline(line, is_whole);
    if (in_line_ && !fence_.empty()) html_ += Escape(std::exchange(line, ""));
    if (!is_whole) {
      pending_ = std::string(line);
      return std::exchange(html_, "");
    }
    if (std::exchange(in_line_, false)) {
      breaks_ = fence_.empty() && !in_heading_ ? 1 : 0;
      html_ += std::exchange(in_heading_, false) ? "</h2>\n" : fence_.empty() ? "" : "\n";
    }
    rest.remove_prefix(newline + 1);
  }
}

std::string Markdown::Finish() {
  html_ = in_line_ || !pending_.empty() ? Push("\n") : "";
  if (!fence_.empty()) html_ += "</pre>";
  CloseLists(0);
  return std::exchange(*this, {}).html_;
}

// Takes the markup that begins a line. False if the line has no text, or if that is not yet known.
bool Markdown::BeginLine(std::string_view& line, bool is_whole) {
  const size_t indent = Leading(line, " \t");
  const std::string_view text = line.substr(indent);
  const size_t ticks = Leading(text, "`");
  if (!is_whole && (ticks >= 3 || Leading(text, " `#*+-.)0123456789") == text.size())) return false;
  last_ = '\n';

  if (!fence_.empty()) {
    const size_t margin = fence_.find('`');
    const bool closes = ticks >= fence_.size() - margin && Leading(text, "` ") == text.size();
    line.remove_prefix(std::min(indent, margin));
    if (closes) fence_.clear();
    if (closes) html_ += "</pre>";
    return !closes;
  }
  if (text.empty()) {
    if (breaks_ > 0) ++breaks_;
    return false;
  }

  const size_t digits = Leading(text, "0123456789");
  const size_t hashes = Leading(text, "#");
  const std::string_view mark = text.substr(digits, 2);
  if (digits > 0 ? digits < 4 && (mark == ". " || mark == ") ")
                 : mark == "- " || mark == "* " || mark == "+ ") {
    const std::string_view tag = digits > 0 ? "ol" : "ul";
    CloseLists(indent + 1);
    if (!lists_.empty() && lists_.back().indent == indent && lists_.back().tag != tag) {
      CloseLists(indent);
    }
    if (lists_.empty() || (lists_.back().indent < indent && lists_.size() < kMaxListDepth)) {
      html_ += Format("<{}>", lists_.emplace_back(List{indent, tag}).tag);
    }
    html_ += digits > 0 ? Format("<li value=\"{}\">", text.substr(0, digits)) : "<li>";
    line = text.substr(digits + 1 + Leading(text.substr(digits + 1), " "));
    return true;
  }

  CloseLists(indent);
  if (ticks >= 3 && text.find('`', ticks) == std::string_view::npos) {
    fence_ = line.substr(0, indent + ticks);
    breaks_ = 0;
    html_ += "<pre>\n";
    return false;
  }
  in_heading_ = hashes > 0 && line.substr(hashes).starts_with(' ') && indent == 0;
  if (!lists_.empty()) line = text;
  if (in_heading_) line.remove_prefix(hashes + 1);
  html_ += in_heading_ ? "<h2>" : Paragraphs(std::string(breaks_, '\n'));
  return true;
}

// Closes the lists that are indented at least this far.
void Markdown::CloseLists(size_t indent) {
  for (; !lists_.empty() && lists_.back().indent >= indent; lists_.pop_back()) {
    html_ += Format("</{}>", lists_.back().tag);
    breaks_ = 0;
  }
}

// Takes as much of a line's `text` as can be written now.
void Markdown::Inline(std::string_view& text, bool is_whole) {
  while (!text.empty()) {
    size_t size = std::min(text.find_first_of("`*_"), text.size());
    if (size == 0) size = Leading(text, text.substr(0, 1));
    const std::string_view marker = text.substr(0, size);
    const bool is_marker = Leading(text, "`*_") > 0;
    if (is_marker && size == text.size() && !is_whole) return;

    // Emphasis begins only at the start of a word, so 2*3 and snake_case stay as they are.
    const auto* span = std::ranges::find(kSpans, marker, [](auto each) { return each.first; });
    const bool is_code = marker[0] == '`';
    const bool opens = span != std::end(kSpans) && size < text.size() &&
                       (is_code || (text[size] != ' ' && !IsAlphanumeric(last_) && last_ != '\\'));
    if (const size_t closing = opens ? FindClosing(text, marker, is_whole) : 0; closing > 0) {
      std::string_view inner = text.substr(size, closing - size);
      Markdown nested;
      if (!is_code) nested.Inline(inner, true);
      html_ += Format(fmt::runtime(span->second), is_code ? Paragraphs(inner) : nested.html_);
      size += closing;
    } else if (opens && !is_whole && text.size() <= kMaxSpanBytes + size) {
      return;
    } else {
      html_ += Paragraphs(marker, last_);
    }
    last_ = text[size - 1];
    text.remove_prefix(size);
  }
}

}  // namespace ullm::server
