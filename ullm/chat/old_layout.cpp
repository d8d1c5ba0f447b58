#include "ullm/chat/old_layout.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "ullm/base/format.h"
#include "ullm/text/unicode_class.h"
#include "ullm/text/utf8.h"

namespace ullm::inline old {
namespace {

using enum Layout;

constexpr std::string_view kTurnStart = "<|im_start|>";
constexpr std::string_view kTurnEnd = "<|im_end|>";
constexpr std::string_view kHeaderStart = "<|start_header_id|>";
constexpr std::string_view kHeaderEnd = "<|end_header_id|>";
constexpr std::string_view kEndOfTurn = "<|eot_id|>";
constexpr std::array kMarkers = {kTurnStart, kTurnEnd, kHeaderStart, kHeaderEnd, kEndOfTurn};

// As Jinja's trim, which also counts the four ASCII separators as white space.
std::string_view Trim(std::string_view text) {
  size_t begin = text.size();
  size_t end = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = FirstCharacter(text.substr(at));
    const bool is_separator = character.code >= 0x1C && character.code <= 0x1F;
    if (!is_separator && ClassOf(character.code) != UnicodeClass::kSpace) {
      begin = std::min(begin, at);
      end = at + character.size;
    }
    at += character.size;
  }
  return begin < end ? text.substr(begin, end - begin) : "";
}

// Gathers text and control tokens. The text between two control tokens is encoded in one piece, as
// it was when the model was trained.
class Script {
 public:
  explicit Script(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  Script& Text(std::string_view text) {
    text_ += text;
    return *this;
  }

  Script& Control(Token token) {
    if (token == kNoToken) return *this;
    Flush();
    tokens_.push_back(token);
    starts_text_ = true;
    return *this;
  }

  // Some models learnt their markers as ordinary text.
  Script& Marker(std::string_view marker) {
    const Token token = tokenizer_.Find(marker);
    return token == kNoToken ? Text(marker) : Control(token);
  }

  // What comes next carries on from text that was encoded earlier.
  void Continue() { starts_text_ = false; }

  std::vector<Token> Finish() {
    Flush();
    return std::move(tokens_);
  }

 private:
  void Flush() {
    for (const Token token : tokenizer_.Encode(std::exchange(text_, {}), starts_text_)) {
      const auto* marker = std::ranges::find(kMarkers, TextOf(token));
      if (marker == kMarkers.end()) {
        tokens_.push_back(token);
        continue;
      }
      // Some vocabularies leave their markers unprotected. Cut in two, one is harmless text.
      for (const std::string_view half : {marker->substr(0, 1), marker->substr(1)}) {
        std::ranges::copy(tokenizer_.Encode(half, false), std::back_inserter(tokens_));
      }
    }
  }

  std::string_view TextOf(Token token) const {
    return tokenizer_.vocabulary().pieces[static_cast<size_t>(token)].text;
  }

  const Tokenizer& tokenizer_;
  std::vector<Token> tokens_;
  std::string text_;
  bool starts_text_ = true;
};

// The five layouts, as what opens a turn, what fills it and what closes it.
class Turns {
 public:
  Turns(const Tokenizer& tokenizer, Layout layout)
      : tokenizer_(tokenizer), layout_(layout), script_(tokenizer) {}

  // Llama 2 gives each exchange a BOS, and SmolLM2's BOS is ChatML's own first marker.
  void Begin() {
    const Vocabulary& vocabulary = tokenizer_.vocabulary();
    first_ = true;
    if (layout_ == kLlama2) return;
    if (layout_ == kChatMl && vocabulary.bos == tokenizer_.Find(kTurnStart)) return;
    if (vocabulary.add_bos || layout_ == kLlama3) script_.Control(vocabulary.bos);
  }

  void Open(std::string_view role) {
    const std::string_view line_break = std::exchange(first_, false) ? "" : "\n";
    switch (layout_) {
      case kPlain:
        if (role != kAssistantRole) script_.Text(line_break);
        break;
      case kLlama2:
        if (role != kAssistantRole) script_.Control(tokenizer_.vocabulary().bos).Text("[INST] ");
        break;
      case kChatMl:
        script_.Text(line_break).Marker(kTurnStart).Text(role).Text("\n");
        break;
      case kZephyr:
        script_.Text(line_break).Text("<|").Text(role).Text("|>\n");
        break;
      case kLlama3:
        script_.Marker(kHeaderStart).Text(role).Marker(kHeaderEnd).Text("\n\n");
        break;
    }
  }

  void Write(std::string_view role, std::string_view content) {
    Open(role);
    if (layout_ != kLlama2) {
      script_.Text(content);
      Close();
    } else if (role == kAssistantRole) {
      script_.Text(" ").Text(content).Text(" ");
      Close();
    } else {
      script_.Text(content).Text(" [/INST]");
    }
  }

  void Close() {
    if (layout_ == kChatMl) script_.Marker(kTurnEnd);
    if (layout_ == kLlama3) script_.Marker(kEndOfTurn);
    if (layout_ == kLlama2 || layout_ == kZephyr) script_.Control(tokenizer_.vocabulary().eos);
  }

  Script& script() { return script_; }

 private:
  const Tokenizer& tokenizer_;
  Layout layout_;
  Script script_;
  bool first_ = false;
};

// Only the two Llamas' templates trim what they are given.
std::string_view Prepare(Layout layout, std::string_view content) {
  return layout == kLlama2 || layout == kLlama3 ? Trim(content) : content;
}

}  // namespace

ChatLayout::ChatLayout(const Tokenizer& tokenizer, Layout layout, uint64_t unix_seconds)
    : tokenizer_(&tokenizer),
      layout_(layout),
      end_of_turn_(layout == kChatMl   ? tokenizer.Find(kTurnEnd)
                   : layout == kLlama3 ? tokenizer.Find(kEndOfTurn)
                                       : kNoToken) {
  const std::string& chat_template = tokenizer.vocabulary().chat_template;
  if (DetectLayout(chat_template) != layout) return;
  default_system_ = DefaultSystemMessage(chat_template);
  if (layout == kLlama3) dated_header_ = DatedHeader(chat_template, unix_seconds);
}

std::vector<Token> ChatLayout::Render(std::span<const Message> messages) const {
  const bool has_system = !messages.empty() && messages.front().role == kSystemRole;
  const std::string_view system = has_system ? messages.front().content : default_system_;
  if (has_system) messages = messages.subspan(1);

  Turns turns(*tokenizer_, layout_);
  turns.Begin();
  std::string preface;  // Llama 2 has no system turn, and puts that text in the user's first.
  if (layout_ == kLlama2) {
    if (!system.empty()) preface = Format("<<SYS>>\n{}\n<</SYS>>\n\n", system);
  } else if (!system.empty() || !dated_header_.empty()) {
    turns.Write(kSystemRole, Format("{}{}", dated_header_, Prepare(layout_, system)));
  }
  for (const Message& message : messages) {
    turns.Write(message.role, Prepare(layout_, std::exchange(preface, {}) + message.content));
  }
  if (!messages.empty() && messages.back().role != kAssistantRole) turns.Open(kAssistantRole);
  return turns.script().Finish();
}

std::vector<Token> ChatLayout::NextTurn(std::string_view user) const {
  Turns turns(*tokenizer_, layout_);
  const bool follows_control = layout_ == kLlama2 || layout_ == kZephyr || end_of_turn_ != kNoToken;
  if (!follows_control) turns.script().Continue();
  turns.Write(kUserRole, Prepare(layout_, user));
  turns.Open(kAssistantRole);
  return turns.script().Finish();
}

std::vector<Token> ChatLayout::CloseReply() const {
  Turns turns(*tokenizer_, layout_);
  turns.script().Continue();
  turns.Close();
  return turns.script().Finish();
}

// The story models end with BOS, and a model that opens another turn has finished its own.
bool ChatLayout::EndsReply(Token token) const {
  return tokenizer_->IsEnd(token) || token == end_of_turn_ || token == tokenizer_->vocabulary().bos;
}

}  // namespace ullm::inline old
