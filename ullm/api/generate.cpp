#include <algorithm>
#include <string>
#include <vector>

#include "ullm/api/handles.h"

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

// All that ullm_generate and ullm_chat share. `produce` does the generating.
template <class Produce>
ullm_status Stream(ullm_session* session, const ullm_generate_options* given,
                   ullm_text_callback callback, void* user_data, ullm_stop_reason* reason,
                   const Produce& produce) {
  return Guarded([&] {
    NotNull(callback, "callback");
    const ullm_generate_options options = ReadOptions(given);
    Sampler sampler(ToSamplerOptions(options), NotNull(session, "session")->engine.kernels());

    bool cancelled = false;
    const auto tell = [&](std::string_view text) {
      cancelled = cancelled || callback(std::string(text).c_str(), text.size(), user_data) != 0;
      return cancelled;
    };
    Callbacks callbacks;
    callbacks.on_text = tell;
    callbacks.cancelled = [&] { return tell(""); };

    const Outcome outcome = produce(sampler, ToStopRules(options), callbacks);
    if (reason != nullptr) *reason = cancelled ? ULLM_STOP_CANCELLED : ToStopReason(outcome.reason);
  });
}

Layout ChooseLayout(const Vocabulary& vocabulary, const char* name) {
  if (name != nullptr) {
    if (const auto layout = LayoutNamed(name)) return *layout;
    Fail(Fault::kArgument, "there is no layout {}; give one of {}", Quote(name), LayoutNames());
  }
  if (const auto layout = DetectLayout(vocabulary.chat_template)) return *layout;
  Fail(Fault::kUnsupported, "the model's chat template is unknown; give ullm_chat_reset one of {}",
       LayoutNames());
}

void ResetConversation(ullm_session& session, const char* system_prompt, const char* layout) {
  const Tokenizer& tokenizer = session.loaded->tokenizer;
  Conversation fresh(session.engine, tokenizer, ChooseLayout(tokenizer.vocabulary(), layout));
  if (system_prompt != nullptr) fresh.SetSystem(system_prompt);
  session.conversation = std::move(fresh);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_generate(ullm_session* session, const char* prompt,
                          const ullm_generate_options* options, ullm_text_callback callback,
                          void* user_data, ullm_stop_reason* reason) {
  const auto produce = [&](Sampler& sampler, const StopRules& rules, const Callbacks& callbacks) {
    Session& engine = session->engine;
    const Tokenizer& tokenizer = session->loaded->tokenizer;
    const std::vector<Token> tokens = EncodePrompt(tokenizer, NotNull(prompt, "prompt"));
    if (tokens.size() > engine.context()) {
      Fail(Fault::kContextFull, "the prompt has {} tokens, and the context holds {}", tokens.size(),
           engine.context());
    }
    return Generate(engine, tokenizer, sampler, Rewind(engine, tokens), rules, callbacks);
  };
  return Stream(session, options, callback, user_data, reason, produce);
}

ullm_status ullm_chat(ullm_session* session, const char* message,
                      const ullm_generate_options* options, ullm_text_callback callback,
                      void* user_data, ullm_stop_reason* reason) {
  const auto produce = [&](Sampler& sampler, const StopRules& rules, const Callbacks& callbacks) {
    if (!session->conversation) ResetConversation(*session, nullptr, nullptr);
    return session->conversation->Say(NotNull(message, "message"), sampler, rules, callbacks);
  };
  return Stream(session, options, callback, user_data, reason, produce);
}

ullm_status ullm_chat_reset(ullm_session* session, const char* system_prompt, const char* layout) {
  return Guarded([&] { ResetConversation(*NotNull(session, "session"), system_prompt, layout); });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
