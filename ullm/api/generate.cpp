// The calls that generate text.
#include <deque>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ullm/api/boundary.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/template.h"

namespace ullm::api {
namespace {

SamplerOptions ToSamplerOptions(const ullm_generate_options& options) {
  return {.repeat_penalty = options.repeat_penalty != 0 ? options.repeat_penalty : 1,
          .frequency_penalty = options.frequency_penalty,
          .presence_penalty = options.presence_penalty,
          .temperature = options.temperature,
          .top_k = options.top_k,
          .top_p = options.top_p,
          .min_p = options.min_p,
          .seed = options.seed};
}

StopRules ToStopRules(const ullm_generate_options& options) {
  CheckFlags(options.flags, ULLM_GENERATE_IGNORE_EOS | ULLM_GENERATE_ONE_CALL);
  StopRules rules;
  if (options.max_tokens != 0) rules.max_tokens = options.max_tokens;
  for (const auto* stop = options.stop; stop != nullptr && *stop != nullptr; ++stop) {
    rules.texts.emplace_back(*stop);
  }
  rules.ignore_ends = (options.flags & ULLM_GENERATE_IGNORE_EOS) != 0;
  return rules;
}

// The C reasons are in the order of the library's.
constexpr ullm_stop_reason ToStopReason(StopReason reason) {
  return ULLM_STOP_END_TOKEN + static_cast<int>(reason);
}
static_assert(ToStopReason(StopReason::kToolCalls) == ULLM_STOP_TOOL_CALLS);

Tools ReadTools(const ullm_generate_options& options) {
  NotNull(options.tool_call, "tool_call");
  const std::string_view text = options.tool_choice != nullptr ? options.tool_choice : "auto";
  const json::Value choice =
      IsName(text) ? json::Value(text)
                   : InFile("`tool_choice`", [&] { return json::Parse(AsBytes(text)); });
  return Tools::Read(InFile("`tools`", [&] { return json::Parse(AsBytes(options.tools)); }), choice,
                     (options.flags & ULLM_GENERATE_ONE_CALL) == 0);
}

// A ullm_message has no `size` and cannot grow, so a call is a message of its own, and results
// answer the calls in order.
std::vector<Message> ReadMessages(std::span<const ullm_message> given) {
  std::vector<Message> messages;
  std::deque<ToolCall> unanswered;
  bool has_calls = false;
  for (const ullm_message& next : given) {
    Message message = {NotNull(next.role, "role"), NotNull(next.content, "content")};
    if (message.role == "tool_call") {
      const auto call =
          InFile("a 'tool_call'", [&] { return json::Parse(AsBytes(message.content)); });
      if (messages.empty() || messages.back().role != kAssistantRole) {
        messages.push_back({kAssistantRole, ""});
      }
      unanswered.push_back({MakeCallId(Format("{}", &next - given.data())),
                            std::string(json::FindString(call, "name").value_or("")),
                            json::Dump(json::Member(call, "arguments"))});
      messages.back().tool_calls.push_back(unanswered.back());
      has_calls = true;
      continue;
    }
    if (message.role == kToolRole) {
      if (unanswered.empty()) Fail(Fault::kArgument, "a 'tool' message answers no 'tool_call'");
      message.tool_call_id = unanswered.front().id;
      message.name = unanswered.front().name;
      unanswered.pop_front();
    }
    messages.push_back(std::move(message));
  }
  if (!has_calls) CheckTranscript(messages);
  return messages;
}

// Marks a session as busy, and frees it afterwards if its callback asked for that.
class Busy {
 public:
  explicit Busy(ullm_session& session) : session_(session) { session.is_busy = true; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() {
    session_.is_busy = false;
    if (session_.is_freed) delete &session_;
  }

 private:
  ullm_session& session_;
};

// Completes the request that begin() gives from the options, and passes its text to the
// callbacks. If it `remembers`, the request's messages and the reply become the session's
// conversation.
ullm_status Generate(ullm_session* given, const ullm_generate_options* given_options,
                     ullm_text_callback callback, void* user_data, ullm_stop_reason* reason,
                     bool remembers, const auto& begin) noexcept try {
  if (reason != nullptr) *reason = 0;
  ullm_session& session = Idle(given);
  session.usage = {};
  NotNull(callback, "callback");
  Request request = begin();
  const ullm_generate_options options = ReadOptions(given_options);
  request.chat = session.chat;
  request.date = platform::UnixSeconds();
  request.sampling = ToSamplerOptions(options);
  request.stop = ToStopRules(options);
  if (options.json_schema != nullptr) {
    request.schema = JsonSchema::Parse(AsBytes(options.json_schema));
  }
  if (options.tools != nullptr) {
    if (remembers || request.messages.empty()) {
      Fail(Fault::kArgument, "only ullm_reply takes tools");
    }
    request.tools = ReadTools(options);
  }

  const Busy busy(session);
  const auto generation = session.engine.Start(request);
  const Outcome& outcome = generation->outcome();
  bool cancelled = false;
  const auto tell = [&](ullm_text_callback to, const std::string& text) {
    cancelled = cancelled || session.is_freed ||
                (to != nullptr && to(text.c_str(), text.size(), user_data) != 0) ||
                session.is_freed;
  };
  const auto report_progress = [&] {
    if (options.progress == nullptr || cancelled || session.is_freed) return;
    options.progress(outcome.prompt.tokens, outcome.prompt.tokens + generation->unread(),
                     user_data);
  };
  while (!generation->done()) {
    const bool reads = generation->unread() > 0;
    if (reads) report_progress();
    tell(callback, "");
    const size_t read = outcome.prompt.tokens;
    const Delta delta = cancelled ? generation->Cancel() : generation->Next();
    if (outcome.prompt.tokens > read && generation->unread() == 0) report_progress();
    if (!delta.thinking.empty()) tell(options.thinking, PrintableText(delta.thinking));
    if (!delta.text.empty()) tell(callback, PrintableText(delta.text));
  }

  for (const ToolCall& made : outcome.calls) {
    if (outcome.reason != StopReason::kToolCalls || cancelled || session.is_freed) break;
    const std::string whole =
        Format(R"({{"name": "{}", "arguments": {}}})", made.name, made.arguments);
    options.tool_call(made.name.c_str(), made.arguments.c_str(), whole.c_str(), user_data);
  }
  if (remembers && (outcome.reason != StopReason::kCancelled || !outcome.tokens.empty())) {
    session.transcript.messages = request.messages;
    session.transcript.messages.push_back({kAssistantRole, outcome.text});
  }
  session.usage = {0,
                   outcome.prompt_tokens,
                   outcome.cached_tokens,
                   outcome.tokens.size(),
                   outcome.passes,
                   outcome.guessed,
                   outcome.forgotten_turns,
                   outcome.is_cut ? 1U : 0U};
  if (reason != nullptr) {
    *reason = cancelled ? ULLM_STOP_CANCELLED : ToStopReason(outcome.reason);
  }
  return ULLM_OK;
} catch (...) {
  return RecordFailure();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_chat_defaults(ullm_generate_options* options) {
  return Guarded([&] {
    if (SizeOfStruct(NotNull(options, "options")) < offsetof(ullm_generate_options, seed)) {
      Fail(Fault::kArgument, "the options' `size` is too small; set it to the struct's sizeof");
    }
    options->temperature = kChatSampling.temperature;
    options->top_p = kChatSampling.top_p;
    options->min_p = kChatSampling.min_p;
    options->repeat_penalty = kChatSampling.repeat_penalty;
    options->top_k = kChatSampling.top_k;
  });
}

ullm_status ullm_generate(ullm_session* session, const char* prompt,
                          const ullm_generate_options* options, ullm_text_callback callback,
                          void* user_data, ullm_stop_reason* reason) {
  return Generate(session, options, callback, user_data, reason, /*remembers=*/false,
                  [&] { return Request{.text = NotNull(prompt, "prompt")}; });
}

ullm_status ullm_chat(ullm_session* session, const char* message,
                      const ullm_generate_options* options, ullm_text_callback callback,
                      void* user_data, ullm_stop_reason* reason) {
  return Generate(session, options, callback, user_data, reason, /*remembers=*/true, [&] {
    Request request = {.messages = session->transcript.messages};
    request.messages.push_back({kUserRole, NotNull(message, "message")});
    return request;
  });
}

ullm_status ullm_reply(ullm_session* session, const ullm_message* messages, size_t count,
                       const ullm_generate_options* options, ullm_text_callback callback,
                       void* user_data, ullm_stop_reason* reason) {
  return Generate(session, options, callback, user_data, reason, /*remembers=*/false, [&] {
    if (count == 0) Fail(Fault::kArgument, "there is no message to answer");
    return Request{.messages = ReadMessages(ArrayOf(messages, count, "messages"))};
  });
}

ullm_status ullm_chat_reset(ullm_session* session, const char* system_prompt,
                            const char* chat_template) {
  return Guarded([&] {
    Request request = {.chat = Idle(session).chat};
    const bool is_given = chat_template != nullptr && *chat_template != '\0';
    request.chat.source = is_given ? ReadTemplate(chat_template) : "";
    ChatTemplate(session->engine.tokenizer(), request).Check();
    session->chat = request.chat;
    session->transcript = {};
    if (system_prompt != nullptr) SetSystemPrompt(session->transcript.messages, system_prompt);
  });
}

ullm_status ullm_chat_save(const ullm_session* session, const char* path) {
  return Guarded([&] { SaveTranscript(NotNull(path, "path"), Idle(session).transcript); });
}

ullm_status ullm_chat_load(ullm_session* session, const char* path) {
  return Guarded([&] {
    Transcript& transcript = Idle(session).transcript;
    transcript = LoadTranscript(NotNull(path, "path"));
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
