// Reads keys and pasted text from a terminal in raw mode.
#include <algorithm>
#include <string_view>
#include <utility>

#include "tools/console/console.h"
#include "tools/console/editor.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

using platform::TerminalEvent;

constexpr char kEscape = '\x1b';
constexpr char kLiteralNext = '\x16';  // Ctrl-V.
constexpr std::string_view kPasteStart = "\x1b[200~";
constexpr std::string_view kPasteEnd = "\x1b[201~";

// A person pauses for longer than this after Return, and a paste does not.
constexpr double kPasteGapSeconds = 0.05;
// How long to wait for the rest of an escape sequence, a character or a bracketed paste.
constexpr double kSequenceGapSeconds = 0.3;
constexpr double kBracketGapSeconds = 5;

bool IsReturn(char byte) { return byte == '\r' || byte == '\n'; }
bool IsControl(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

// With "Escape non-ASCII characters", Terminal sends Ctrl-V before each byte of such a character.
void AppendUnescaped(std::string_view more, std::string& burst) {
  for (const char byte : more) {
    if (static_cast<unsigned char>(byte) >= 0x80 && burst.ends_with(kLiteralNext)) burst.pop_back();
    burst += byte;
  }
}

// The size of the escape sequence that `bytes` begins with, or npos if it is unfinished.
size_t SequenceSize(std::string_view bytes) {
  if (bytes.size() < 2) return std::string_view::npos;
  if (bytes[1] == kEscape || bytes[1] == '\3') return 1;
  if (bytes[1] != '[' && bytes[1] != 'O') return 1 + FirstCharacter(bytes.substr(1)).size;
  // The Linux console's function keys begin with two brackets.
  const size_t last = bytes.find_first_not_of("0123456789:;<=>?$[", 2);
  return last == std::string_view::npos ? last : last + 1;
}

// How long to wait for more input before `bytes` is decoded.
double PatienceAfter(std::string_view bytes) {
  if (bytes.empty()) return 0;
  if (bytes.back() == kLiteralNext) return kSequenceGapSeconds;
  const size_t paste = bytes.rfind(kPasteStart);
  if (paste != std::string_view::npos && bytes.find(kPasteEnd, paste) == std::string_view::npos) {
    return kBracketGapSeconds;
  }
  const size_t escape = bytes.rfind(kEscape);
  if (escape != std::string_view::npos &&
      SequenceSize(bytes.substr(escape)) == std::string_view::npos) {
    return kSequenceGapSeconds;
  }
  for (size_t size = 1; size < 4 && size <= bytes.size(); ++size) {
    const Character last = FirstCharacter(bytes.substr(bytes.size() - size));
    if (last.state == Character::State::kUnfinished) return kSequenceGapSeconds;
  }
  return IsReturn(bytes.back()) ? kPasteGapSeconds : 0;
}

// Line ends become LF, and escape sequences, such as the colours in a copied log, are dropped.
Key TextKey(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (bytes.starts_with("\r\n")) bytes.remove_prefix(1);
    text += bytes[0] == '\r' ? '\n' : bytes[0];
    bytes.remove_prefix(bytes.starts_with("\33[") ? std::min(SequenceSize(bytes), bytes.size())
                                                  : 1);
  }
  return {Key::kText, PrintableText(text)};
}

// Decodes the first key of `burst`, which is input that came without a pause. Returns its size.
size_t Decode(std::string_view burst, std::deque<Key>& keys) {
  if (burst.starts_with(kPasteStart)) {
    const size_t end = std::min(burst.find(kPasteEnd), burst.size());
    keys.push_back(TextKey(burst.substr(0, end)));
    return std::min(end + kPasteEnd.size(), burst.size());
  }
  if (IsReturn(burst[0])) {
    const size_t size = burst.starts_with("\r\n") ? 2 : 1;
    const char next = size < burst.size() ? burst[size] : '\0';
    const bool is_pasted = !IsControl(next) || IsReturn(next) || next == '\t';
    keys.push_back({is_pasted ? Key::kPastedEnter : Key::kEnter});
    return size;
  }
  if (!IsControl(burst[0])) {
    const auto size = static_cast<size_t>(std::ranges::find_if(burst, IsControl) - burst.begin());
    keys.push_back(TextKey(burst.substr(0, size)));
    return size;
  }
  const std::string_view bytes = burst.substr(0, burst[0] == kEscape ? SequenceSize(burst) : 1);
  const bool is_alt_return = bytes.size() == 2 && IsReturn(bytes[1]);
  keys.push_back(is_alt_return ? Key{Key::kText, "\n"} : Key{Key::kControl, std::string(bytes)});
  return bytes.size();
}

void DecodeAll(std::string_view burst, std::deque<Key>& keys) {
  while (!burst.empty()) burst.remove_prefix(Decode(burst, keys));
}

}  // namespace

bool Key::IsAnyOf(std::string_view sequences) const {
  return code == kControl &&
         Format(" {} ", sequences).find(Format(" {} ", bytes)) != std::string::npos;
}

Keyboard::Keyboard() {
  // Finished lines and Ctrl-D that were typed ahead must be read in the mode that they were typed
  // in.
  while (!closed_ && platform::WaitForInput(0) == TerminalEvent::kInput) {
    DecodeAll(ReadAvailable(), keys_);
  }
  raw_mode_.emplace();
}

bool Keyboard::Wait(double seconds) {
  if (keys_.empty()) Poll(seconds);
  if (keys_.empty() && closed_) keys_.push_back({Key::kClosed});
  return HasKey();
}

Key Keyboard::Next() {
  while (!Wait(-1)) {
  }
  Key key = std::move(keys_.front());
  keys_.pop_front();
  return key;
}

bool Keyboard::TakeInterrupt() {
  Poll(0);
  const auto found = std::ranges::find(keys_, kCtrlC, &Key::bytes);
  if (found == keys_.end()) return false;
  keys_.erase(keys_.begin(), found + 1);
  return true;
}

void Keyboard::Poll(double seconds) {
  std::string burst;
  while (!closed_) {
    const TerminalEvent event = platform::WaitForInput(seconds);
    if (event == TerminalEvent::kTimeout) break;
    if (event == TerminalEvent::kInput) AppendUnescaped(ReadAvailable(), burst);
    if (event == TerminalEvent::kResized) keys_.push_back({Key::kResized});
    if (event == TerminalEvent::kResumed) keys_.push_back({Key::kResumed});
    if (platform::TakeInterrupt()) keys_.push_back({Key::kControl, kCtrlC});
    seconds = PatienceAfter(burst);
  }
  DecodeAll(burst, keys_);
}

std::string Keyboard::ReadAvailable() {
  std::string bytes;
  try {
    closed_ = !ReadMore(platform::kStandardInput, "the terminal", bytes);
  } catch (const Error&) {
    closed_ = true;  // The terminal has hung up.
  }
  return bytes;
}

}  // namespace ullm::cli
