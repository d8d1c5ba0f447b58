#include "ullm/engine/engine.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/model/kv_cache.h"

namespace ullm {
namespace {

constexpr uint64_t kMostCaches = 8;

// A template may open a reply with a few tokens that it leaves out once the reply is history.
constexpr size_t kReplyOpeningTokens = 4;

Speculator MakeSpeculator(const Transformer& transformer, RunOptions options,
                          const DraftOptions& draft) {
  if (draft.tokens > kMostDraftTokens) {
    Fail(Fault::kArgument, "cannot guess {} tokens in a pass; the limit is {}", draft.tokens,
         kMostDraftTokens);
  }
  const Checkpoint& checkpoint = transformer.model().checkpoint();
  // The text alone keeps a record of its own, so that it outranks the table while it is copied.
  std::vector drafters = {MakePhraseDrafter({}, checkpoint.shape.vocab)};
  if (draft.phrases && checkpoint.acceleration.phrase_count() > 0) {
    drafters.push_back(MakePhraseDrafter(checkpoint.acceleration, checkpoint.shape.vocab));
  }
  if (draft.model != nullptr) {
    options.context = transformer.plan().context;
    drafters.push_back(MakeModelDrafter(draft.model->model, transformer.model(), options));
  }
  // Under emulation the clock says nothing of what a guess costs.
  const bool timed = platform::Environment("ULLM_G5_COSTS") != "1";
  return {std::move(drafters), draft.tokens, PassCost(checkpoint, timed)};
}

}  // namespace

LoadedModel::LoadedModel(Checkpoint checkpoint)
    : model(std::move(checkpoint)),
      tokenizer(InFile(model.checkpoint().path, [&] { return Tokenizer(model.vocabulary()); })) {}

Engine::Engine(std::shared_ptr<const LoadedModel> loaded, const RunOptions& options,
               const DraftOptions& draft, uint64_t cache_memory)
    : loaded_(std::move(loaded)),
      draft_(draft.model),
      transformer_(loaded_->model, options),
      speculator_(MakeSpeculator(transformer_, options, draft)),
      most_caches_(static_cast<size_t>(
          std::clamp<uint64_t>(cache_memory / transformer_.plan().kv_bytes, 1, kMostCaches))) {
  caches_.push_back({transformer_.NewCache()});
}

std::unique_ptr<Generation> Engine::Start(const Request& request) {
  PromptTokens prompt = PromptFor(request);
  const bool is_chat = !request.messages.empty();
  // In a chat, a penalty on the prompt would fall on the user's words and the token that ends a
  // turn.
  GenerationOptions options = {.sampling = request.sampling,
                               .logit_bias = request.logit_bias,
                               .stop = request.stop,
                               .top_log_probabilities = request.top_log_probabilities,
                               .penalizes_prompt = !is_chat};
  if (is_chat && request.forgets && !request.tools) {
    options.shorten = [this, &request](size_t written) { return PromptFor(request, written); };
  }
  TextFormat& format = prompt.format;
  if (request.schema) {
    options.stop = {.max_tokens = request.stop.max_tokens};
    format = {.starts_text = format.starts_text, .call_syntax = format.call_syntax};
  }
  const size_t most = std::min(request.stop.max_tokens, context() + 1 - prompt.tokens.size());
  if (request.tools && is_chat) {
    const ReplyForm form = {*request.tools, *format.call_syntax, request.schema, format.may_think,
                            format.is_thinking};
    options.constraint = MakeCallConstraint(form, tokenizer(), most);
    options.calls.emplace(
        form, Format("{} {}", request.sampling.seed, tokenizer().Decode(prompt.tokens, true)));
    options.stop.ignore_ends = false;
  } else if (request.schema) {
    options.constraint = std::make_unique<Constraint>(request.schema->grammar(), tokenizer(), most);
  }
  ChooseCache(prompt.tokens);
  return std::make_unique<Generation>(transformer_, cache(), tokenizer(), speculator_,
                                      std::move(prompt), std::move(options));
}

// The part that does not depend on the rest of the message is found by trying two endings.
PromptTokens Engine::PromptStart(Request request) const {
  std::string& message = request.messages.back().content;
  message += 'a';
  PromptTokens start = PromptFor(request);
  message.back() = '1';
  const PromptTokens other = PromptFor(request);
  start.tokens.resize(SharedPrefix(start.tokens, other.tokens));
  return start;
}

size_t Engine::ReadAhead(std::span<const Token> start, size_t most) {
  if (SharedPrefix(start, cache().tokens()) == start.size()) return 0;
  const auto unread = cache().Rewind(start);
  transformer_.Feed(cache(), unread.first(std::min(most, unread.size())));
  return start.size() - cache().size();
}

uint64_t Engine::fingerprint() const {
  if (!fingerprint_) fingerprint_ = Fingerprint(model().checkpoint());
  return *fingerprint_;
}

// A prompt that continues a cache's last one takes that cache. Any other takes a new cache or the
// least recently used, or two people would take turns to overwrite one. It then copies what it
// shares with another, such as a system prompt, which is far quicker than reading it.
void Engine::ChooseCache(std::span<const Token> prompt) {
  const auto reusable = [&](const Entry& entry) {
    return entry.cache.Reusable(
        SharedPrefix(prompt.first(prompt.size() - 1), entry.cache.tokens()));
  };
  auto chosen = caches_.end();
  for (auto entry = caches_.begin(); entry != caches_.end(); ++entry) {
    const size_t opening = std::min(kReplyOpeningTokens, entry->prompt_tokens / 4);
    const bool continues =
        SharedPrefix(prompt, entry->cache.tokens()) + opening >= entry->prompt_tokens;
    if (continues && (chosen == caches_.end() || reusable(*entry) > reusable(*chosen))) {
      chosen = entry;
    }
  }
  if (chosen == caches_.end()) {
    try {
      if (caches_.size() < most_caches_) caches_.push_front({transformer_.NewCache()});
    } catch (const Error&) {
      most_caches_ = caches_.size();  // There is no memory for another.
    }
    chosen = caches_.begin();
  }
  const Entry& source = *std::ranges::max_element(caches_, {}, reusable);
  if (reusable(source) > reusable(*chosen)) {
    chosen->cache.CopyPrefix(source.cache, reusable(source));
  }
  chosen->prompt_tokens = prompt.size();
  caches_.splice(caches_.end(), caches_, chosen);
}

}  // namespace ullm
