// A template's strings.
#include <algorithm>
#include <chrono>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/jinja/jinja.h"
#include "ullm/text/unicode.h"

namespace ullm::jinja {
namespace {

constexpr size_t kBytesInStep = 16;
thread_local uint64_t steps_left = UINT64_MAX;

// The end of the run of characters from `at` that are white space, or that are not.
size_t EndOfRun(std::string_view text, size_t at, bool of_spaces) {
  while (at < text.size()) {
    const Character character = FirstCharacter(text.substr(at));
    if (IsSpace(character.code) != of_spaces) break;
    at += character.size;
  }
  return at;
}

// What stands for `code` between quotes, or nothing if it stands for itself.
std::string Escape(uint32_t code, char quote, Quoting quoting) {
  const std::string_view named = quoting == Quoting::kPython ? "\\\n\r\t" : "\\\n\r\t\b\f";
  if (code < 0x80 && static_cast<char>(code) == quote) return {'\\', quote};
  if (const size_t at = named.find(static_cast<char>(code)); code < 0x80 && at < named.size()) {
    return {'\\', "\\nrtbf"[at]};
  }
  if (code >= 0x20 && (code < 0x7F || quoting == Quoting::kJson)) return "";
  if (quoting == Quoting::kPython) {
    const auto in = [&](uint32_t first, uint32_t last) { return code >= first && code <= last; };
    if (code <= 0xA0 || code == 0xAD) return Format("\\x{:02x}", code);
    const bool is_invisible = IsSpace(code) || in(0x200B, 0x200F) || in(0x202A, 0x202E) ||
                              in(0x2060, 0x206F) || in(0xE000, 0xF8FF) || code == 0xFEFF;
    if (!is_invisible) return "";
  }
  if (code <= 0xFFFF) return Format("\\u{:04x}", code);
  return Format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

}  // namespace

StepLimit::StepLimit(uint64_t steps) { steps_left = steps; }
StepLimit::~StepLimit() { steps_left = UINT64_MAX; }

void Spend(uint64_t steps) {
  if (steps > steps_left) Fail(Fault::kUnsupported, "it takes too many steps or writes too much");
  steps_left -= steps;
}

void SpendOnSearch(std::string_view text, std::string_view wanted) {
  Spend(uint64_t{1 + text.size() / kBytesInStep} * (1 + wanted.size() / kBytesInStep));
}

void Text::Append(std::string_view bytes, bool trusted) {
  Spend(1 + bytes.size() / kBytesInStep);
  bytes_ += bytes;
  marks_.append(bytes.size(), trusted ? 1 : 0);
}

void Text::Append(const Text& text, size_t begin, size_t end) {
  const size_t size = std::min(end, text.size()) - begin;
  Spend(1 + size / kBytesInStep);
  bytes_.append(text.bytes_, begin, size);
  marks_.append(text.marks_, begin, size);
}

Text Text::Slice(size_t begin, size_t end) const {
  Text slice;
  slice.Append(*this, begin, end);
  return slice;
}

// Python also counts the four ASCII separators.
bool IsSpace(char32_t code) {
  return (code >= 0x1C && code <= 0x1F) || ClassOf(code) == UnicodeClass::kSpace;
}

std::vector<size_t> CharacterOffsets(std::string_view text) {
  Spend(text.size() / 2);
  std::vector<size_t> offsets = {0};
  for (size_t at = 0; at < text.size(); offsets.push_back(at)) {
    at += FirstCharacter(text.substr(at)).size;
  }
  return offsets;
}

Text Strip(const Text& text, Ends ends, std::optional<std::string_view> characters) {
  const std::string_view bytes = text.view();
  SpendOnSearch(bytes, characters.value_or(""));
  const auto goes = [&](size_t at, size_t size) {
    if (characters) return characters->find(bytes.substr(at, size)) != std::string_view::npos;
    const Character character = FirstCharacter(bytes.substr(at));
    return character.size == size && IsSpace(character.code);
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (ends != Ends::kRight && begin < end) {
    const size_t size = FirstCharacter(bytes.substr(begin)).size;
    if (!goes(begin, size)) break;
    begin += size;
  }
  while (ends != Ends::kLeft && begin < end) {
    size_t last = end - 1;
    while (last > begin && (bytes[last] & 0xC0) == 0x80) --last;
    if (!goes(last, end - last)) break;
    end = last;
  }
  return text.Slice(begin, end);
}

std::vector<Text> Split(const Text& text, std::optional<std::string_view> separator,
                        int64_t limit) {
  if (separator == "") Fail(Fault::kUnsupported, "the separator is empty");
  const std::string_view bytes = text.view();
  SpendOnSearch(bytes, separator.value_or(""));
  std::vector<Text> fields;
  for (size_t at = 0;;) {
    if (!separator && (at = EndOfRun(bytes, at, true)) == bytes.size()) return fields;
    size_t end = bytes.size();
    if (std::ssize(fields) != limit) {
      end = separator ? bytes.find(*separator, at) : EndOfRun(bytes, at, false);
    }
    Spend(sizeof(Text) / kBytesInStep);
    fields.push_back(text.Slice(at, end));
    if (end >= bytes.size()) return fields;
    at = end + separator.value_or("").size();
  }
}

Text ChangeCase(const Text& text, Case wanted) {
  Text changed;
  bool in_word = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text.view()[at];
    const bool upper = wanted == Case::kUpper || (wanted == Case::kCapitalized && at == 0) ||
                       (wanted == Case::kTitle && !in_word);
    if (IsLetter(c)) c = static_cast<char>(upper ? c & ~0x20 : c | 0x20);
    changed.Append(std::string{c}, text.trusted(at));
    in_word = IsLetter(c) || (c & 0x80) != 0;
  }
  return changed;
}

Text EscapeHtml(const Text& text) {
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t special = kSpecial.find(text.view()[at]);
    escaped.Append(special < kSpecial.size() ? kEntities[special] : text.view().substr(at, 1),
                   text.trusted(at));
  }
  return escaped;
}

void AppendQuoted(const Text& text, Quoting quoting, Text& out) {
  const std::string_view bytes = text.view();
  const auto has = [&](char c) { return bytes.find(c) != std::string_view::npos; };
  const char quote = quoting == Quoting::kPython && (!has('\'') || has('"')) ? '\'' : '"';
  out.Append(std::string{quote});
  size_t written = 0;
  for (size_t at = 0, size = 0; at < bytes.size(); at += size) {
    const Character character = FirstCharacter(bytes.substr(at));
    size = character.size;
    const std::string escape = Escape(character.code, quote, quoting);
    if (escape.empty()) continue;
    out.Append(text, written, at);
    out.Append(escape, text.trusted(at));
    written = at + size;
  }
  out.Append(text, written);
  out.Append(std::string{quote});
}

Text FormatTime(const Text& format, int64_t unix_seconds) {
  namespace chrono = std::chrono;
  constexpr std::string_view kMonths[] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};
  constexpr std::string_view kDays[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                        "Thursday", "Friday", "Saturday"};
  const chrono::sys_days day{chrono::days{unix_seconds / 86400}};
  const chrono::year_month_day date{day};
  const std::string_view month = kMonths[unsigned{date.month()} - 1];
  const std::string_view weekday = kDays[chrono::weekday{day}.c_encoding()];
  const auto field = [&](std::string_view name) {
    if (name == "%Y") return Format("{}", int{date.year()});
    if (name == "%m") return Format("{:02}", unsigned{date.month()});
    if (name == "%d") return Format("{:02}", unsigned{date.day()});
    if (name == "%H") return Format("{:02}", unix_seconds / 3600 % 24);
    if (name == "%M") return Format("{:02}", unix_seconds / 60 % 60);
    if (name == "%S") return Format("{:02}", unix_seconds % 60);
    if (name == "%B" || name == "%b") return std::string(name == "%B" ? month : month.substr(0, 3));
    if (name == "%A") return std::string(weekday);
    Fail(Fault::kUnsupported, "{} in a date is not supported", Quote(name));
  };
  Text text;
  for (size_t at = 0;; at += 2) {
    const size_t percent = format.view().find('%', at);
    text.Append(format, at, percent);
    if (percent == std::string_view::npos) return text;
    at = percent;
    text.Append(field(format.view().substr(at, 2)), format.trusted(at));
  }
}

}  // namespace ullm::jinja
