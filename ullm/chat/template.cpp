#include "ullm/chat/template.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm {
namespace {

using jinja::Text;
using jinja::Trusted;
using jinja::Untrusted;

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMostVariables = 256;
constexpr size_t kMostEndMarkers = 32;  // Each costs a search for every token written.

// Contents by which a message is found in what a template writes. The last is transformers' own.
constexpr const char* kQuestionTag = "FIRST_QUESTION_TAG";
constexpr const char* kReplyTag = "FIRST_REPLY_TAG";
constexpr const char* kNextQuestionTag = "NEXT_QUESTION_TAG";
constexpr std::string_view kContinueTag = "CONTINUE_FINAL_MESSAGE_TAG ";

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != kNowhere; }

bool Continues(const Request& request, std::span<const Message> messages) {
  return request.continue_final_message && !messages.empty() &&
         messages.back().role == kAssistantRole;
}

std::string ChooseSource(const Vocabulary& vocabulary, const Request& request) {
  if (!request.chat.source.empty()) return request.chat.source;
  if (request.tools && !vocabulary.tool_template.empty()) return vocabulary.tool_template;
  return vocabulary.chat_template.empty() ? ReadTemplate("plain") : vocabulary.chat_template;
}

template <class Work>
auto InTemplate(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault() == Fault::kArgument) {
      Fail(Fault::kArgument, "the chat template refuses these messages at {}", error.what());
    }
    Fail(error.fault(), Setting::kChatTemplate, "the chat template fails at {}", error.what());
  }
}

jinja::Value ArgumentsOf(const ToolCall& call) {
  return InFile("the arguments of the call to " + Quote(call.name), [&] {
    const auto value =
        call.arguments.empty() ? json::Value::object() : json::Parse(AsBytes(call.arguments));
    if (!value.is_object()) Fail(Fault::kMalformed, "they should be a JSON object");
    return jinja::FromJson(value);
  });
}

// Mistral's template takes only ids of 9 characters, and a chat may have begun with another model.
std::string IdFor(const CallSyntax* syntax, const std::string& id) {
  return syntax != nullptr && syntax->opener == "[TOOL_CALLS]" && id.size() != 9 ? MakeCallId(id)
                                                                                 : id;
}

jinja::Value CallValue(const ToolCall& call, const CallSyntax* syntax) {
  const jinja::Value function = jinja::Dict(
      {{Trusted("name"), Untrusted(call.name)}, {Trusted("arguments"), ArgumentsOf(call)}});
  return jinja::Dict({{Trusted("id"), Untrusted(IdFor(syntax, call.id))},
                      {Trusted("type"), Trusted("function")},
                      {Trusted("function"), function}});
}

// For a template that ignores tool_calls: the content, and then the calls as the model wrote them.
Text WithCalls(const Message& message, const CallSyntax& syntax) {
  Text text(message.content, false);
  for (const ToolCall& call : message.tool_calls) {
    const bool is_first = &call == message.tool_calls.data();
    text.Append(is_first ? Format("{}{}", syntax.opener, syntax.begin) : syntax.separator);
    text.Append(syntax.Head(call.name) + (syntax.is_python() ? "(" : ""), false);
    const jinja::Value arguments = ArgumentsOf(call);
    if (!syntax.is_python()) Write(arguments, {jinja::Quoting::kJson}, text);
    for (const jinja::Value& name :
         syntax.is_python() ? Iterate(arguments) : std::vector<jinja::Value>()) {
      text.Append(Format("{}{}=", text.view().ends_with('(') ? "" : ", ", name.view()), false);
      const jinja::Value value = Item(arguments, name);
      Write(value,
            {value.type == jinja::Type::kString ? jinja::Quoting::kJson : jinja::Quoting::kPython},
            text);
    }
    text.Append(syntax.is_python() ? ")" : "}");
  }
  if (!message.tool_calls.empty()) text.Append(syntax.end);
  return text;
}

// Some templates build a control token from the role, so the usual roles are trusted.
jinja::Value MessageValue(const Message& message, const CallSyntax* syntax, bool writes_calls) {
  const std::string_view role = message.role;
  const bool is_usual =
      role == kSystemRole || role == kUserRole || role == kAssistantRole || role == kToolRole;
  const Text content = syntax == nullptr || writes_calls ? Text(message.content, false)
                                                         : WithCalls(message, *syntax);
  jinja::Members members = {{Trusted("role"), jinja::String({role, is_usual})},
                            {Trusted("content"), jinja::String(content)}};
  const auto add = [&](std::string_view key, const std::string& text) {
    if (!text.empty()) members.emplace_back(Trusted(key), Untrusted(text));
  };
  add("reasoning_content", message.reasoning_content);
  add("thinking", message.reasoning_content);
  add("name", message.name);
  if (role == kToolRole) add("tool_call_id", IdFor(syntax, message.tool_call_id));
  std::vector<jinja::Value> calls;
  for (const ToolCall& call : message.tool_calls) calls.push_back(CallValue(call, syntax));
  if (!calls.empty()) members.emplace_back(Trusted("tool_calls"), jinja::List(std::move(calls)));
  return jinja::Dict(members);
}

// Gives the user the system's messages, but for the first `kept` of all messages. A user's message
// joins one before it, and an assistant that speaks first is given one to answer.
std::vector<Message> FoldSystem(std::span<const Message> messages, size_t kept) {
  std::vector<Message> folded(messages.begin(), messages.begin() + static_cast<ptrdiff_t>(kept));
  for (const Message& message : messages.subspan(kept)) {
    const bool is_users = message.role == kUserRole || message.role == kSystemRole;
    if (is_users ? folded.empty() || folded.back().role != kUserRole : folded.size() == kept) {
      folded.push_back(Message{kUserRole, ""});
    }
    if (!is_users) {
      folded.push_back(message);
    } else if (std::string& content = folded.back().content; !message.content.empty()) {
      content += (content.empty() ? "" : "\n\n") + message.content;
    }
  }
  return folded;
}

// Each <word> and [word] that the template wrote in `text`.
std::vector<std::string> TagsIn(const Text& text) {
  constexpr size_t kLongest = 64;
  const std::string_view bytes = text.view();
  std::vector<std::string> tags;
  for (size_t at = 0, begin = kNowhere; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (c == '<' || c == '[') begin = at;
    if (!text.trusted(at) || Contains(" \n'\"", {&c, 1})) begin = kNowhere;
    if (begin == kNowhere || c != (bytes[begin] == '<' ? '>' : ']')) continue;
    const std::string_view tag = bytes.substr(begin, at + 1 - begin);
    if (tag.size() > 2 && tag.size() <= kLongest && IsUtf8(tag)) tags.emplace_back(tag);
    begin = kNowhere;
  }
  std::ranges::sort(tags);
  tags.erase(std::unique(tags.begin(), tags.end()), tags.end());
  return tags;
}

// What `text` has after `tag`, up to any `next`.
Text After(const Text& text, std::string_view tag, std::string_view next = kContinueTag) {
  const size_t at = text.view().rfind(tag);
  if (at == kNowhere) return {};
  return text.Slice(at + tag.size(), text.view().find(next, at + tag.size()));
}

}  // namespace

ChatTemplate::ChatTemplate(const Tokenizer& tokenizer, const Request& request)
    : tokenizer_(tokenizer),
      request_(request),
      source_(ChooseSource(tokenizer.vocabulary(), request)),
      program_(InTemplate([&] { return jinja::Parse(source_); })) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  const auto set = [&](std::string_view name, const jinja::Value& value) {
    variables_.emplace_back(Trusted(name), value);
  };
  const auto set_token = [&](std::string_view name, Token token) {
    if (token != kNoToken) set(name, Trusted(tokenizer.Spell(token)));
  };
  set_token("bos_token", vocabulary.bos);
  set_token("eos_token", vocabulary.eos);
  set_token("unk_token", vocabulary.unknown);
  for (size_t i = 0; i < kTemplateTokens.size(); ++i) {
    set_token(kTemplateTokens[i], vocabulary.template_tokens[i]);
  }
  set("ullm_adds_bos", jinja::Bool(vocabulary.add_bos));
  set("enable_thinking", jinja::Bool(request.chat.think));
  set("documents", jinja::None());
  set("tools", request.tools ? jinja::FromJson(*request.tools->definitions) : jinja::None());
  if (request.chat.variables != nullptr) {
    if (request.chat.variables->size() > kMostVariables) {
      Fail(Fault::kArgument, "a chat template takes at most {} variables", kMostVariables);
    }
    const jinja::Value extras = jinja::FromJson(*request.chat.variables);
    for (const jinja::Value& name : Iterate(extras)) set(name.view(), Item(extras, name));
  }
  format_.call_syntax = CallSyntax::Find(source_);
  FindMarkers();
}

// A reply ends at whatever stands between it and the next question, or opens the next reply.
void ChatTemplate::FindMarkers() {
  const Text text =
      TryRun(std::vector{Message{kUserRole, kQuestionTag}, Message{kAssistantRole, kReplyTag},
                         Message{kUserRole, kNextQuestionTag}});
  writes_messages_ = text.size() == 0 || Contains(text.view(), kNextQuestionTag);
  const Text between = After(text, kReplyTag, kNextQuestionTag);
  const Text opening = After(text, kNextQuestionTag);
  Text markup = between;
  markup.Append(opening);
  markers_ = TagsIn(markup);
  markers_.resize(std::min(markers_.size(), kMostEndMarkers));
  std::ranges::copy_if(markers_, std::back_inserter(format_.end_markers),
                       [](const std::string& tag) { return !Contains(tag, "think"); });
  // Such as Alpaca's "### Instruction:".
  const std::string words(Strip(between, jinja::Ends::kBoth).view());
  if (TagsIn(between).empty() && !words.empty() && IsUtf8(words)) {
    format_.end_markers.push_back(words);
  }

  // Some templates put a space before a reply, which the model writes itself.
  format_.starts_text =
      After(text, kQuestionTag, kReplyTag).view().ends_with(' ') && !opening.view().ends_with(' ');
  format_.may_think = request_.chat.think || can_think();

  // Added tokens such as <tool_call> are control tokens if the template spells them.
  for (std::string& tag : TagsIn({source_, true})) {
    const Token token = tokenizer_.Find(tag);
    const bool is_ordinary =
        token != kNoToken && tokenizer_.vocabulary().pieces[token].kind == PieceKind::kNormal;
    if (!is_ordinary) markers_.push_back(std::move(tag));
  }
}

Text ChatTemplate::Run(std::span<const Message> messages) const {
  const bool writes_calls = Contains(source_, "tool_calls");
  std::vector<jinja::Value> values;
  for (const Message& message : messages) {
    values.push_back(MessageValue(message, format_.call_syntax, writes_calls));
  }
  const jinja::Value variables = jinja::Dict(variables_);
  const bool is_answered = !messages.empty() && messages.back().role == kAssistantRole;
  Store(variables, Trusted("messages"), jinja::List(std::move(values)));
  Store(variables, Trusted("add_generation_prompt"), jinja::Bool(!is_answered));
  return InTemplate([&] { return jinja::Render(program_, variables, request_.date); });
}

// For conversations of our own making, whose failure says nothing about the user's.
Text ChatTemplate::TryRun(std::span<const Message> messages) const {
  try {
    return Run(messages);
  } catch (const Error&) {
    return {};
  }
}

// Whether the template writes every system message, and raises no exception.
bool ChatTemplate::Accepts(std::vector<Message> messages) const {
  std::vector<std::string> tags;
  for (Message& message : messages) {
    if (message.role != kSystemRole || message.content.empty()) continue;
    message.content = tags.emplace_back(Format("SYSTEM_{}_TAG", tags.size()));
  }
  try {
    const Text text = Run(messages);
    size_t at = 0;  // They are usually in order, so each search begins where the last ended.
    return std::ranges::all_of(tags, [&](const std::string& tag) {
      at = text.view().find(tag, at);
      return at != kNowhere || (at = text.view().find(tag)) != kNowhere;
    });
  } catch (const Error& error) {
    if (error.fault() != Fault::kArgument) throw;
    return false;
  }
}

Text ChatTemplate::RenderText(std::span<const Message> given) const {
  std::vector<Message> messages(given.begin(), given.end());
  const bool has_system = std::ranges::count(given, kSystemRole, &Message::role) != 0;
  if (!given.empty() && (has_system || given[0].role == kAssistantRole) && !Accepts(messages)) {
    // A system message that the template allows at the start stays there.
    const bool may_stay =
        given.size() > 1 && given[0].role == kSystemRole && given[1].role != kAssistantRole;
    messages = FoldSystem(given, may_stay ? 1 : 0);
    if (may_stay && !Accepts(messages)) messages = FoldSystem(given, 0);
  }
  if (!Continues(request_, given)) return Run(messages);

  // The text is cut where the last message ends. Its final spaces go if the template trims them.
  messages.back().content += kContinueTag;
  const Text text = Run(messages);
  const size_t end = text.view().rfind(kContinueTag.substr(0, kContinueTag.size() - 1));
  const Text start = Strip({given.back().content, false}, jinja::Ends::kBoth);
  if (end == kNowhere || !Contains(text.view(), start.view())) {
    Fail(Fault::kArgument, "the chat template leaves out or changes the message to be continued");
  }
  const bool is_whole = text.view().substr(end).starts_with(kContinueTag);
  return is_whole ? text.Slice(0, end) : Strip(text.Slice(0, end), jinja::Ends::kRight);
}

PromptTokens ChatTemplate::Render(std::span<const Message> messages, size_t limit) const {
  Text text = RenderText(messages);
  if (tokenizer_.FarExceeds(text.view(), limit)) return {};

  TextFormat format = format_;
  const std::string_view begun =
      Continues(request_, messages) ? std::string_view{messages.back().content} : "";
  const Text end = Strip(text, jinja::Ends::kRight);
  const bool opens_thinking = end.view().ends_with("<think>") && end.trusted(end.size() - 1);
  format.is_thinking =
      opens_thinking || (begun.starts_with("<think>") && !Contains(begun, "</think>"));
  if (!begun.empty()) format.starts_text = format.may_think = false;
  // JSON must begin at once.
  if (opens_thinking && request_.schema) {
    text.Append("</think>\n\n");
    format.is_thinking = false;
  }
  const auto trusted = [&](size_t at) { return text.trusted(at); };
  return {tokenizer_.EncodeSpecial(text.view(), trusted, markers_), std::move(format)};
}

void ChatTemplate::Check() const {
  if (writes_messages_) return;
  Fail(Fault::kUnsupported, Setting::kChatTemplate, "the chat template leaves out the user's text");
}

// It is what stands in the place of a system message when there is none.
std::string ChatTemplate::DefaultSystemPrompt() const {
  const std::vector messages = {Message{kSystemRole, kReplyTag}, Message{kUserRole, kQuestionTag}};
  const Text given = TryRun(messages);
  const Text absent = TryRun(std::span(messages).subspan(1));
  const std::string_view before = given.view().substr(0, given.view().find(kReplyTag));
  const Text after = After(given, kReplyTag);
  if (after.size() == 0 || !absent.view().starts_with(before)) return "";
  const std::string_view rest = absent.view().substr(before.size());
  return std::string(rest.substr(0, rest.ends_with(after.view()) ? rest.size() - after.size() : 0));
}

void ChatTemplate::CheckTools() const {
  const Request without = {.chat = {source_, request_.chat.think, request_.chat.variables},
                           .date = request_.date};
  std::vector<Message> messages = {{kUserRole, kQuestionTag}};
  if (Run(messages).view() == ChatTemplate(tokenizer_, without).TryRun(messages).view()) {
    Fail(Fault::kUnsupported, Setting::kChatTemplate, "the model's chat template has no tools");
  }
  messages.push_back(
      {.role = kAssistantRole, .content = "", .tool_calls = {{MakeCallId(""), kReplyTag, "{}"}}});
  const CallSyntax* syntax = format_.call_syntax;
  if (syntax == nullptr || !Contains(TryRun(messages).view(), syntax->Head(kReplyTag))) {
    Fail(Fault::kUnsupported, Setting::kChatTemplate,
         "the chat template writes tool calls in a way that ullm cannot read");
  }
}

bool ChatTemplate::can_think() const {
  return Contains(source_, "enable_thinking") || Contains(source_, "think>");
}

}  // namespace ullm
