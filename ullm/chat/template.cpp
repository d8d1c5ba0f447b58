#include "ullm/chat/template.h"

#include <algorithm>
#include <chrono>

#include "ullm/base/format.h"

namespace ullm {
namespace {

// Takes a string literal from the front of `source`, and returns its characters.
std::string TakeString(std::string_view& source) {
  std::string text;
  size_t i = 1;
  for (; i < source.size() && source[i] != source[0]; ++i) {
    const bool escaped = source[i] == '\\' && i + 1 < source.size();
    const char c = source[escaped ? ++i : i];
    if (c != '\r') text += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
  }
  source.remove_prefix(std::min(i + 1, source.size()));
  return text;
}

size_t FindTag(std::string_view source) {
  size_t at = source.find('{');
  while (at < source.size() - 1 && source[at + 1] != '{' && source[at + 1] != '%' &&
         source[at + 1] != '#') {
    at = source.find('{', at + 1);
  }
  return at < source.size() - 1 ? at : source.size();
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, uint64_t unix_seconds)
    : unix_seconds_(unix_seconds) {
  for (int depth = 0; !source.empty();) {
    const std::string_view text = source.substr(0, FindTag(source));
    code_ += text;
    if (depth == 0) fixed_text_.emplace_back(text);
    source.remove_prefix(text.size());
    if (source.starts_with("{#")) {
      source.remove_prefix(std::min(source.find("#}"), source.size() - 2) + 2);
    } else if (!source.empty()) {
      ReadTag(source, depth);
    }
  }
}

void ChatTemplate::ReadTag(std::string_view& source, int& depth) {
  const bool prints = source.starts_with("{{");
  const std::string_view close = prints ? "}}" : "%}";
  const size_t start = code_.size();
  while (!source.empty() && !source.starts_with(close)) {
    if (source[0] != '"' && source[0] != '\'') {
      if (static_cast<unsigned char>(source[0]) > ' ') code_ += source[0];
      source.remove_prefix(1);
      continue;
    }
    const bool is_argument = code_.ends_with('[') || code_.ends_with('(');
    const std::string text = TakeString(source);
    literals_.push_back({code_.size(), code_.size() + text.size() + 2});
    code_ += '\'' + text + '\'';
    if (prints && depth == 0 && !is_argument) fixed_text_.push_back(text);
  }
  if (code_.ends_with('-')) code_.pop_back();
  code_ += close;
  source.remove_prefix(std::min(close.size(), source.size()));

  std::string_view statement = std::string_view{code_}.substr(start);
  statement.remove_prefix(std::min(statement.find_first_not_of("{%-+"), statement.size()));
  for (const std::string_view block : {"if", "for", "macro"}) {
    if (!prints && statement.starts_with(block)) ++depth;
    if (!prints && statement.starts_with(Format("end{}", block))) --depth;
  }
}

std::string ChatTemplate::DefaultSystemMessage(bool thinks) const {
  // Llama 2's own template carries a message that it has switched off.
  if (Has("eliffalse==true")) return "";
  if (Has("Reasoning Mode: ")) return StartingWith("You are ", thinks ? 0 : 1);

  constexpr std::string_view kChatMlOpen = "<|im_start|>system\n";
  for (const Literal& literal : literals_) {
    const std::string_view text = TextOf(literal);
    const size_t end = text.find("<|im_end|>");
    if (text.starts_with(kChatMlOpen) && end != std::string_view::npos) {
      return std::string(text.substr(0, end).substr(kChatMlOpen.size()));
    }
  }
  const std::string message = Assigned("setsystem_message=");
  if (message.empty()) return Assigned("default_system_message=");
  // Granite 3 ends it by whether there are tools or documents.
  constexpr std::string_view kWithNeither = " You are a helpful AI assistant.";
  return message + std::string(Has(Format("+'{}'", kWithNeither)) ? kWithNeither : "");
}

std::string ChatTemplate::SystemHeader(bool thinks) const {
  if (Has("Reasoning Mode: ")) {
    const std::string date = Has("Today Date: ") ? "Today Date: " + Assigned("today=") + '\n' : "";
    return Format("## Metadata\n\n{}{}Reasoning Mode: {}\n\n## Custom Instructions\n\n",
                  StartingWith("Knowledge Cutoff Date: "), date, thinks ? "/think" : "/no_think");
  }
  if (!Has("Today Date: ")) return "";
  return Format("{}Today Date: {}\n\n", StartingWith("Cutting Knowledge Date: "),
                Assigned("date_string="));
}

std::string_view ChatTemplate::TextOf(const Literal& literal) const {
  return std::string_view{code_}.substr(literal.begin + 1, literal.end - literal.begin - 2);
}

// The first string that begins with `start`, after `skip` others that do.
std::string ChatTemplate::StartingWith(std::string_view start, size_t skip) const {
  for (const Literal& literal : literals_) {
    if (TextOf(literal).starts_with(start) && skip-- == 0) return std::string(TextOf(literal));
  }
  return "";
}

// The first value that follows `assignment` and is not empty. It may be a sum of strings and dates.
std::string ChatTemplate::Assigned(std::string_view assignment) const {
  constexpr std::string_view kNow = "strftime_now(";
  std::string value;
  size_t end = 0;  // Of the last term of `value`.
  for (const Literal& literal : literals_) {
    std::string_view before = std::string_view{code_}.substr(end, literal.begin - end);
    const bool is_date = before.ends_with(kNow);
    if (is_date) before.remove_suffix(kNow.size());
    if (!value.empty() && before != "+" && before != "~") break;
    if (value.empty() && !before.ends_with(assignment)) continue;
    value += is_date ? Date(TextOf(literal)) : std::string(TextOf(literal));
    end = std::min(literal.end + (is_date && code_[literal.end] == ')' ? 1 : 0), code_.size());
  }
  return value;
}

std::string ChatTemplate::Date(std::string_view format) const {
  namespace chrono = std::chrono;
  constexpr std::string_view kMonths[] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};
  constexpr uint64_t kSecondsInDay = 86400;
  const chrono::year_month_day date{chrono::sys_days{chrono::days{unix_seconds_ / kSecondsInDay}}};
  const std::string_view month = kMonths[unsigned{date.month()} - 1];

  std::string text;
  for (size_t i = 0; i < format.size(); ++i) {
    const char field = format[i] == '%' && i + 1 < format.size() ? format[++i] : '\0';
    if (field == '\0') text += format[i];
    if (field == 'd') text += Format("{:02}", unsigned{date.day()});
    if (field == 'm') text += Format("{:02}", unsigned{date.month()});
    if (field == 'b') text += month.substr(0, 3);
    if (field == 'B') text += month;
    if (field == 'Y') text += Format("{}", int{date.year()});
  }
  return text;
}

}  // namespace ullm
