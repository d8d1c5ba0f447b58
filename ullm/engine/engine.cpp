#include "ullm/engine/engine.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"
#include "ullm/base/error.h"
#include "ullm/generate/generator.h"
#include "ullm/generate/prompt.h"

namespace ullm {
namespace {

// Dropping old turns before a reply is better than just after it has begun.
size_t RoomForReply(size_t context) { return std::min<size_t>(64, context / 8); }

Speculator MakeSpeculator(const Session& session, SessionOptions options,
                          const DraftOptions& draft) {
  if (draft.tokens > kMostDraftTokens) {
    Fail(Fault::kArgument, "cannot guess {} tokens in a pass; the limit is {}", draft.tokens,
         kMostDraftTokens);
  }
  std::vector<std::unique_ptr<Drafter>> drafters;
  drafters.push_back(MakeContextDrafter());
  if (draft.model != nullptr) {
    options.context = session.context();
    drafters.push_back(MakeModelDrafter(draft.model->model, session.model(), options));
  }
  // The few AltiVec machines are alike, and without a clock a run on them repeats exactly.
  const bool timed = std::string_view(session.kernels().name) != "altivec";
  const PassCost cost(session.model().checkpoint(), timed);
  return {std::move(drafters), draft.tokens, cost};
}

}  // namespace

Engine::Engine(std::shared_ptr<const LoadedModel> loaded, const SessionOptions& options,
               const DraftOptions& draft)
    : loaded_(std::move(loaded)),
      draft_(draft.model),
      session_(loaded_->model, options),
      speculator_(MakeSpeculator(session_, options, draft)) {}

std::vector<Token> Engine::EncodePrompt(std::string_view text) const {
  const size_t context = session_.context();
  const bool is_huge = loaded_->tokenizer.FarExceeds(text, context);
  auto tokens = is_huge ? std::vector<Token>() : ullm::EncodePrompt(loaded_->tokenizer, text);
  if (is_huge || tokens.size() > context) {
    Fail(Fault::kContextFull, Setting::kContext,
         "the prompt has {} tokens and the context holds {}",
         is_huge ? Format("more than {}", context) : Format("{}", tokens.size()), context);
  }
  if (tokens.empty()) Fail(Fault::kArgument, "there is nothing to continue; give a prompt");
  return tokens;
}

Outcome Engine::Complete(std::span<const Token> prompt, const Request& request) {
  const Tokenizer& tokenizer = loaded_->tokenizer;
  KeepExactTokens();
  Generator generator(session_, tokenizer, speculator_, request,
                      {.starts_text = prompt.back() == tokenizer.vocabulary().bos},
                      /*penalizes_prompt=*/true);
  generator.Continue({prompt.begin(), prompt.end()});
  return std::move(generator).Finish();
}

void Engine::SetLayout(const ChatOptions& options) {
  layout_ =
      std::make_unique<const ChatLayout>(loaded_->tokenizer, options, platform::UnixSeconds());
  window_.emplace(*layout_, session_.context());
}

const ChatLayout& Engine::layout() {
  if (layout_ == nullptr) InFile(loaded_->model.checkpoint().path, [&] { SetLayout({}); });
  return *layout_;
}

const ChatWindow& Engine::window() {
  layout();
  return *window_;
}

Outcome Engine::Reply(std::span<const Message> messages, const Request& request) {
  if (messages.empty() || messages.back().role != kUserRole) {
    Fail(Fault::kArgument, "there is no message to answer; the last must be the user's");
  }
  window().Check(messages, messages.back());
  window_->Update(messages);
  const size_t context = session_.context();
  if (request.forgets) {
    // JSON is closed within the room that it has at its start.
    const size_t room = request.schema != nullptr ? context / 2 : RoomForReply(context);
    MakeRoom(std::min(room, request.stop.max_tokens), request.callbacks);
  } else {
    window_->CheckAllFit();
    KeepExactTokens();
  }

  // A penalty on the prompt would fall on the user's words, and on the token that ends a turn.
  Generator generator(session_, loaded_->tokenizer, speculator_, request, layout_->reply_format(),
                      /*penalizes_prompt=*/false);
  for (std::vector<Token> prompt = window_->Render(); prompt.size() <= context;) {
    if (generator.Continue(prompt) != StopReason::kContextFull || !request.forgets) break;
    const auto reply = generator.tokens();
    MakeRoom(reply.size(), request.callbacks);
    prompt = window_->Render();
    prompt.insert(prompt.end(), reply.begin(), reply.end());
  }
  Outcome outcome = std::move(generator).Finish();
  window_->AddReply(outcome.text, outcome.tokens);
  return outcome;
}

// The part of the prompt that does not depend on the next message is found by trying two.
bool Engine::ReadAhead(std::span<const Message> messages, std::string_view start, size_t most,
                       const Callbacks& callbacks) {
  std::vector<Message> next(messages.begin(), messages.end());
  if (!next.empty() && next.back().role == kUserRole) next.pop_back();
  next.push_back({std::string(kUserRole), Format("{}a", start)});
  layout();
  window_->Update(next);
  MakeRoom(RoomForReply(session_.context()), callbacks);
  std::vector<Token> prompt = window_->Render();
  next.back().content = Format("{}1", start);
  window_->Update(next);
  prompt.resize(SharedPrefix(prompt, window_->Render()));

  if (prompt.size() > session_.context() || Cached(prompt) == prompt.size()) return false;
  const auto unread = Rewind(session_, prompt);
  return Prefill(session_, unread.first(std::min(most, unread.size())), callbacks) < unread.size();
}

size_t Engine::Cached(std::span<const Token> prompt) const {
  return SharedPrefix(prompt, session_.tokens());
}

size_t Engine::Cached(std::span<const Message> messages) {
  ChatWindow trial = window();
  trial.Update(messages);
  return Cached(trial.Render());
}

void Engine::MakeRoom(size_t room, const Callbacks& callbacks) {
  const size_t turns = window_->MakeRoom(room, session_);
  if (turns > 0 && callbacks.on_forget) callbacks.on_forget(turns);
  if (window_->forgotten_turns() == 0) KeepExactTokens();
}

// Tokens that attended to turns which have since been dropped serve only that conversation.
void Engine::KeepExactTokens() { session_.Truncate(session_.sequence().exact_tokens()); }

}  // namespace ullm
