#include <optional>
#include <string>
#include <vector>

#include "ullm/api/handles.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/transcript.h"
#include "ullm/generate/json_schema/schema.h"

namespace ullm::api {
namespace {

SamplerOptions ToSamplerOptions(const ullm_generate_options& options) {
  return {.repeat_penalty = options.repeat_penalty != 0 ? options.repeat_penalty : 1,
          .temperature = options.temperature,
          .top_k = options.top_k,
          .top_p = options.top_p,
          .min_p = options.min_p,
          .seed = options.seed};
}

StopRules ToStopRules(const ullm_generate_options& options) {
  CheckFlags(options.flags, ULLM_GENERATE_IGNORE_EOS);
  StopRules rules;
  if (options.max_tokens != 0) rules.max_tokens = options.max_tokens;
  for (const auto* stop = options.stop; stop != nullptr && *stop != nullptr; ++stop) {
    rules.texts.emplace_back(*stop);
  }
  rules.ignore_ends = (options.flags & ULLM_GENERATE_IGNORE_EOS) != 0;
  return rules;
}

ullm_stop_reason ToStopReason(StopReason reason) {
  switch (reason) {
    case StopReason::kEndToken:
      return ULLM_STOP_END_TOKEN;
    case StopReason::kStopText:
      return ULLM_STOP_TEXT;
    case StopReason::kMaxTokens:
      return ULLM_STOP_MAX_TOKENS;
    case StopReason::kContextFull:
      return ULLM_STOP_CONTEXT_FULL;
    case StopReason::kCancelled:
      break;
  }
  return ULLM_STOP_CANCELLED;
}

// All that the generating calls share. `produce` turns the request into an outcome.
template <class Produce>
ullm_status Stream(ullm_session* session, const ullm_generate_options* given,
                   ullm_text_callback callback, void* user_data, ullm_stop_reason* reason,
                   const Produce& produce) {
  return Guarded([&] {
    NotNull(callback, "callback");
    const ullm_generate_options options = ReadOptions(given);
    const Kernels& kernels = NotNull(session, "session")->engine.session().kernels();
    Sampler sampler(ToSamplerOptions(options), kernels);
    std::optional<JsonSchema> schema;
    if (options.json_schema != nullptr) schema = JsonSchema::Parse(AsBytes(options.json_schema));
    Request request = {sampler, ToStopRules(options), {}, schema ? &*schema : nullptr};

    bool cancelled = false;
    const auto tell = [&](ullm_text_callback to, const std::string& text) {
      cancelled = cancelled || (to != nullptr && to(text.c_str(), text.size(), user_data) != 0);
      return cancelled;
    };
    request.callbacks.on_text = [&](auto text) { tell(callback, PrintableText(text)); };
    request.callbacks.on_thinking = [&](auto text) { tell(options.thinking, PrintableText(text)); };
    request.callbacks.cancelled = [&] { return tell(callback, ""); };
    request.callbacks.on_progress = [&](size_t done, size_t total) {
      if (options.progress != nullptr) options.progress(done, total, user_data);
    };

    const Outcome outcome = produce(request);
    session->usage = {0,
                      outcome.prompt_tokens,
                      outcome.cached_tokens,
                      outcome.tokens.size(),
                      outcome.passes,
                      outcome.guessed};
    if (reason != nullptr) *reason = cancelled ? ULLM_STOP_CANCELLED : ToStopReason(outcome.reason);
  });
}

void SetLayout(ullm_session& session, const char* name) {
  session.engine.SetLayout({.layout = name != nullptr ? name : "", .think = session.thinks});
  session.has_layout = true;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_generate(ullm_session* session, const char* prompt,
                          const ullm_generate_options* options, ullm_text_callback callback,
                          void* user_data, ullm_stop_reason* reason) {
  return Stream(session, options, callback, user_data, reason, [&](const Request& request) {
    Engine& engine = session->engine;
    return engine.Complete(engine.EncodePrompt(NotNull(prompt, "prompt")), request);
  });
}

ullm_status ullm_chat(ullm_session* session, const char* message,
                      const ullm_generate_options* options, ullm_text_callback callback,
                      void* user_data, ullm_stop_reason* reason) {
  return Stream(session, options, callback, user_data, reason, [&](const Request& request) {
    if (!session->has_layout) SetLayout(*session, nullptr);
    return session->conversation.Say(NotNull(message, "message"), request);
  });
}

ullm_status ullm_reply(ullm_session* session, const ullm_message* messages, size_t count,
                       const ullm_generate_options* options, ullm_text_callback callback,
                       void* user_data, ullm_stop_reason* reason) {
  return Stream(session, options, callback, user_data, reason, [&](const Request& request) {
    std::vector<Message> list;
    for (const ullm_message& message : ArrayOf(messages, count, "messages")) {
      list.push_back({NotNull(message.role, "role"), NotNull(message.content, "content")});
    }
    CheckTranscript(list);
    if (!session->has_layout) SetLayout(*session, nullptr);
    return session->engine.Reply(list, request);
  });
}

ullm_status ullm_chat_reset(ullm_session* session, const char* system_prompt, const char* layout) {
  return Guarded([&] {
    SetLayout(*NotNull(session, "session"), layout);
    session->conversation.Load({});
    if (system_prompt != nullptr) session->conversation.SetSystem(system_prompt);
  });
}

ullm_status ullm_chat_save(const ullm_session* session, const char* path) {
  return Guarded([&] {
    SaveTranscript(NotNull(path, "path"), NotNull(session, "session")->conversation.messages(),
                   {.keeps_tokens = true});
  });
}

ullm_status ullm_chat_load(ullm_session* session, const char* path) {
  return Guarded([&] {
    NotNull(session, "session")->conversation.Load(LoadTranscript(NotNull(path, "path")));
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
