#include "ullm/chat/old_template.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "ullm/base/format.h"

namespace ullm::inline old {
namespace {

// In the order of Layout.
constexpr std::array<std::string_view, 5> kNames = {"plain", "llama2", "chatml", "zephyr",
                                                    "llama3"};

bool Has(std::string_view source, std::string_view text) {
  return source.find(text) != std::string_view::npos;
}

// What follows the first `text` in `source`, or nothing.
std::string_view After(std::string_view source, std::string_view text) {
  const size_t at = source.find(text);
  return at == std::string_view::npos ? "" : source.substr(at + text.size());
}

// The characters of a Jinja string, from just inside it to the closing `quote`.
std::string ReadString(std::string_view source, char quote) {
  std::string text;
  for (size_t i = 0; i < source.size() && source[i] != quote; ++i) {
    const bool escaped = source[i] == '\\' && i + 1 < source.size();
    const char c = source[escaped ? ++i : i];
    text += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
  }
  return text;
}

// The first string literal in `source` that begins with `start`, without that start.
std::string StringStarting(std::string_view source, std::string_view start) {
  const char quote = Has(source, Format("\"{}", start)) ? '"' : '\'';
  return ReadString(After(source, Format("{}{}", quote, start)), quote);
}

// The first text that is not empty in `set NAME = '...'`.
std::string Assigned(std::string_view source, std::string_view name) {
  const std::string assignment = Format("set {} = ", name);
  while (!(source = After(source, assignment)).empty()) {
    if (source[0] != '"' && source[0] != '\'') continue;
    if (std::string text = ReadString(source.substr(1), source[0]); !text.empty()) return text;
  }
  return "";
}

// A whole ChatML system turn inside one literal, as SmolLM2 has it.
std::string LiteralSystemTurn(std::string_view source) {
  constexpr std::string_view kOpening = "<|im_start|>system";
  constexpr int kMostTries = 16;
  std::string_view rest = source;
  for (int i = 0; i < kMostTries && !(rest = After(rest, kOpening)).empty(); ++i) {
    const std::string_view before = source.substr(0, source.size() - rest.size() - kOpening.size());
    if (!before.ends_with('\'') && !before.ends_with('"')) continue;
    const std::string turn = ReadString(rest, before.back());
    const size_t end = turn.find("<|im_end|>");
    if (turn.starts_with('\n') && end != std::string::npos) return turn.substr(1, end - 1);
  }
  return "";
}

std::string FormatDate(uint64_t unix_seconds) {
  namespace chrono = std::chrono;
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  constexpr uint64_t kSecondsInDay = 86400;
  const chrono::year_month_day date{chrono::sys_days{chrono::days{unix_seconds / kSecondsInDay}}};
  return Format("{:02} {} {}", unsigned{date.day()},
                kMonths.substr(3 * (unsigned{date.month()} - 1), 3), int{date.year()});
}

}  // namespace

std::string_view NameOf(Layout layout) { return kNames[static_cast<size_t>(layout)]; }

std::optional<Layout> LayoutNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Layout>(found - kNames.begin());
}

std::string LayoutNames() {
  std::string names;
  for (const std::string_view name : kNames) names.append(names.empty() ? "" : ", ").append(name);
  return names;
}

// Relatives that differ are left unknown: Phi-4 by its <|im_sep|>, Phi-3 by its <|end|>, and
// Mistral by its lack of <<SYS>>.
std::optional<Layout> DetectLayout(std::string_view chat_template) {
  const auto has = [&](auto... texts) { return (Has(chat_template, texts) && ...); };
  if (chat_template.empty()) return Layout::kPlain;
  if (has("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")) return Layout::kLlama3;
  if (has("<|im_start|>", "<|im_end|>") && !has("<|im_sep|>")) return Layout::kChatMl;
  if (has("<|user|>", "<|assistant|>", "eos_token") && !has("<|end|>")) return Layout::kZephyr;
  if (has("[INST]", "[/INST]", "<<SYS>>")) return Layout::kLlama2;
  return std::nullopt;
}

std::string DefaultSystemMessage(std::string_view chat_template) {
  // Llama 2's own template carries a message that it has switched off.
  if (Has(chat_template, "elif false == true")) return "";
  const std::string literal = LiteralSystemTurn(chat_template);
  return literal.empty() ? Assigned(chat_template, "system_message") : literal;
}

std::string DatedHeader(std::string_view chat_template, uint64_t unix_seconds) {
  if (!Has(chat_template, "Cutting Knowledge Date: ")) return "";
  return Format("Cutting Knowledge Date: {}Today Date: {}\n\n",
                StringStarting(chat_template, "Cutting Knowledge Date: "),
                Has(chat_template, "strftime_now") ? FormatDate(unix_seconds)
                                                   : Assigned(chat_template, "date_string"));
}

}  // namespace ullm::inline old
