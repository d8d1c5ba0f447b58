#include "ullm/chat/layout.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/template.h"
#include "ullm/text/unicode.h"

namespace ullm {
namespace {

// As Python's strip(), which also counts the four ASCII separators as white space.
std::string_view Strip(std::string_view text, bool left = true, bool right = true) {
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
  if (begin > end) return "";
  return text.substr(0, right ? end : text.size()).substr(left ? begin : 0);
}

std::string_view Trimmed(Trim trim, std::string_view role, std::string_view text) {
  const bool is_reply = role == kAssistantRole;
  const bool is_system = role == kSystemRole;
  switch (trim) {
    case Trim::kNone:
      return text;
    case Trim::kReplyStart:
      return is_reply ? Strip(text, true, false) : text;
    case Trim::kReplyNewlines:
      if (is_reply) return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
      return is_system ? Strip(text, false, true) : text;
    case Trim::kReplies:
      return is_reply ? Strip(text) : text;
    case Trim::kTurns:
      return is_system ? text : Strip(text);
    case Trim::kAll:
      break;
  }
  return Strip(text);
}

// Adds each <...> and [...] in `text`.
void AddMarkers(std::string_view text, std::vector<std::string>& markers) {
  for (size_t at = text.find_first_of("<["); at != std::string_view::npos;) {
    const size_t end = text.find(text[at] == '<' ? '>' : ']', at);
    if (end == std::string_view::npos) return;
    const std::string marker(text.substr(at, end + 1 - at));
    if (IsUtf8(marker) && std::ranges::count(markers, marker) == 0) markers.push_back(marker);
    at = text.find_first_of("<[", end);
  }
}

}  // namespace

std::string LayoutNames() {
  std::string names;
  std::string_view last;
  for (const LayoutSpec& spec : AllLayouts()) {
    if (std::exchange(last, spec.name) == spec.name) continue;
    names.append(names.empty() ? "" : ", ").append(spec.name);
  }
  return names;
}

ChatLayout::ChatLayout(const Tokenizer& tokenizer, const ChatOptions& options,
                       uint64_t unix_seconds)
    : tokenizer_(&tokenizer), thinks_(options.think) {
  const std::string& jinja = tokenizer.vocabulary().chat_template;
  std::string_view name = options.layout;
  if (name.empty() && jinja.empty()) name = AllLayouts().front().name;
  const ChatTemplate source(jinja, unix_seconds);
  for (const LayoutSpec& spec : AllLayouts().subspan(1)) {
    if (!Matches(spec, source)) continue;
    if (name.empty() || name == spec.name) return;
    break;
  }
  if (name.empty()) {
    Fail(Fault::kUnsupported, Setting::kChatLayout, "its chat template is of an unknown kind");
  }
  const LayoutSpec* named = nullptr;
  for (const LayoutSpec& spec : AllLayouts()) {
    if (spec.name == name) named = &spec;
  }
  if (named == nullptr) {
    Fail(Fault::kArgument, "there is no layout {}; give one of {}", Quote(name), LayoutNames());
  }
  Adopt(*named, nullptr);
}

// `source` is null unless it is the template that `spec` stands for.
void ChatLayout::Adopt(const LayoutSpec& spec, const ChatTemplate* source) {
  spec_ = &spec;
  markers_.clear();
  for (const TurnSpec& turn : {spec.user, spec.assistant}) {
    AddMarkers(Markup(turn.open).text + Markup(turn.close).text, markers_);
  }
  if (spec.system_place == SystemPlace::kOwnTurn) AddMarkers(spec.system.open, markers_);

  // Llama 2 gives each turn a BOS, and SmolLM2's BOS is ChatML's own first marker.
  const std::string bos = Markup("{bos}").text;
  const bool wants_bos = source != nullptr ? source->Has("bos_token") || source->Has(bos)
                                           : spec.needs_bos || tokenizer_->vocabulary().add_bos;
  opens_with_bos_ = wants_bos && std::ranges::count(markers_, bos) == 0;

  default_system_ = source != nullptr ? source->DefaultSystemMessage(thinks_) : "";
  system_header_ = source != nullptr ? source->SystemHeader(thinks_) : "";
}

// A template that always writes some text of its own, such as a prompt about tools, only looks like
// the layout. Adopts `spec` to find that out.
bool ChatLayout::Matches(const LayoutSpec& spec, const ChatTemplate& source) {
  const auto has = [&](std::string_view text) { return source.Has(text); };
  const auto lacks = [&](std::string_view text) { return text.empty() || !source.Has(text); };
  if (!std::ranges::all_of(spec.has, has) || !std::ranges::all_of(spec.lacks, lacks)) return false;

  Adopt(spec, &source);
  const std::vector<Message> sample = {{std::string(kSystemRole), " "},
                                       {std::string(kUserRole), ""}};
  const std::string written = RenderText(sample);
  return std::ranges::all_of(source.fixed_text(), [&](std::string_view text) {
    for (size_t size = 0; !text.empty(); text.remove_prefix(std::min(size + 1, text.size()))) {
      size = std::min(text.find_first_of(" \t\r\n"), text.size());
      if (written.find(text.substr(0, size)) == std::string::npos) return false;
    }
    return true;
  });
}

ChatLayout::Part ChatLayout::Markup(std::string_view text) const {
  const Vocabulary& vocabulary = tokenizer_->vocabulary();
  Part part = {std::string(text), true};
  for (const auto& [name, token] :
       {std::pair("{bos}", vocabulary.bos), {"{eos}", vocabulary.eos}}) {
    if (const size_t at = part.text.find(name); at != std::string::npos) {
      part.text.replace(at, std::string_view(name).size(), tokenizer_->Spell(token));
    }
  }
  return part;
}

std::vector<ChatLayout::Part> ChatLayout::Parts(std::span<const Message> messages) const {
  const LayoutSpec& spec = *spec_;
  const bool has_system = !messages.empty() && messages.front().role == kSystemRole;
  std::string_view system = has_system ? messages.front().content : default_system_;
  system = Trimmed(spec.trim, kSystemRole, system);
  if (has_system) messages = messages.subspan(1);
  const std::string_view no_thinking = thinks_ ? "" : spec.no_thinking;

  std::vector<Part> parts;
  const auto markup = [&](std::string_view text) { parts.push_back(Markup(text)); };
  const auto write_system = [&] {
    if (system.empty() && system_header_.empty()) return;
    markup(spec.system.open);
    parts.push_back({system_header_ + std::string(system)});
    markup(spec.system.close);
  };

  if (opens_with_bos_) markup("{bos}");
  if (spec.system_place == SystemPlace::kOwnTurn) write_system();
  for (const Message& message : messages) {
    const std::string_view text = Trimmed(spec.trim, message.role, message.content);
    if (message.role == kAssistantRole) {
      markup(spec.assistant.open);
      if (spec.keeps_no_thinking) markup(no_thinking);
      parts.push_back({Format("{}{}{}", spec.reply_padding.open, text, spec.reply_padding.close)});
      markup(spec.assistant.close);
      continue;
    }
    const bool own_turn = message.role == kSystemRole && spec.system_place == SystemPlace::kOwnTurn;
    const TurnSpec& turn = own_turn ? spec.system : spec.user;
    markup(turn.open);
    if ((spec.system_place == SystemPlace::kInFirstMessage && &message == &messages.front()) ||
        (spec.system_place == SystemPlace::kInLastMessage && &message == &messages.back())) {
      write_system();
    }
    parts.push_back({std::string(text)});
    markup(turn.close);
  }
  if (!messages.empty() && messages.back().role != kAssistantRole) {
    markup(spec.assistant.open);
    markup(thinks_ ? spec.thinking : no_thinking);
  }
  return parts;
}

std::vector<Token> ChatLayout::Render(std::span<const Message> messages) const {
  const std::vector<std::string_view> markers(markers_.begin(), markers_.end());
  const std::vector<Part> parts = Parts(messages);
  std::vector<Segment> segments;
  segments.reserve(parts.size());
  for (const Part& part : parts) segments.push_back({part.text, part.trusted});
  return tokenizer_->EncodeSegments(segments, markers);
}

std::string ChatLayout::RenderText(std::span<const Message> messages) const {
  std::string text;
  for (const Part& part : Parts(messages)) text += part.text;
  return text;
}

TextFormat ChatLayout::reply_format() const {
  return {.starts_text = !spec_->reply_padding.open.empty(),
          .end_markers = markers_,
          .may_think = thinks_,
          .is_thinking = thinks_ && !spec_->thinking.empty()};
}

}  // namespace ullm
