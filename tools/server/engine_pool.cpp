#include "tools/server/engine_pool.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"
#include "ullm/base/error.h"

namespace ullm::server {
namespace {

// Sharing a system prompt is not enough, or two people would take turns to overwrite one cache.
bool Continues(const Task& task, const Task& last) {
  if (!last.is_chat() && last.prompt.empty()) return true;  // The cache is unused.
  return task.prompt.starts_with(last.prompt) &&
         std::ranges::mismatch(last.messages, task.messages).in1 == last.messages.end();
}

// The sampler's own choice comes from the clock, which two requests could share.
SamplerOptions Seeded(SamplerOptions options) {
  if (options.seed == 0) platform::RandomBytes(std::as_writable_bytes(std::span(&options.seed, 1)));
  return options;
}

}  // namespace

EnginePool::EnginePool(std::unique_ptr<Engine> first, Factory make, size_t capacity)
    : make_(std::move(make)), capacity_(capacity) {
  slots_.push_back({std::move(first)});
}

Outcome EnginePool::Run(const Task& task, const Callbacks& callbacks) {
  Engine& any = *slots_.front().engine;
  Sampler sampler(Seeded(task.sampling), any.session().kernels());
  const auto prompt = task.is_chat() ? std::vector<Token>() : any.EncodePrompt(task.prompt);
  for (Slot& slot : slots_) {
    slot.cached = task.is_chat() ? slot.engine->Cached(task.messages) : slot.engine->Cached(prompt);
  }
  const auto slot = Choose(task);
  CopyLongestPrefix(*slot);

  const Request request = {.sampler = sampler,
                           .stop = task.stop,
                           .callbacks = callbacks,
                           .schema = task.schema ? &*task.schema : nullptr,
                           .forgets = task.forgets};
  Outcome outcome = task.is_chat() ? slot->engine->Reply(task.messages, request)
                                   : slot->engine->Complete(prompt, request);
  slot->last.messages = task.messages;
  slot->last.prompt = task.prompt;
  slots_.splice(slots_.end(), slots_, slot);
  return outcome;
}

// A system prompt that another conversation has read is copied, which is far quicker than reading.
void EnginePool::CopyLongestPrefix(Slot& slot) {
  const auto usable = [](const Slot& other) {
    return std::min(other.cached, other.engine->session().sequence().exact_tokens());
  };
  const Slot& source = *std::ranges::max_element(slots_, {}, usable);
  if (usable(source) <= slot.cached) return;
  slot.engine->session().sequence().CopyPrefix(source.engine->session().sequence(), usable(source));
}

EnginePool::Slots::iterator EnginePool::Choose(const Task& task) {
  auto chosen = slots_.end();
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    const bool is_better = chosen == slots_.end() || slot->cached > chosen->cached;
    if (is_better && Continues(task, slot->last)) chosen = slot;
  }
  if (chosen != slots_.end()) return chosen;

  try {
    if (slots_.size() < capacity_) slots_.push_front({make_()});
  } catch (const Error& error) {
    if (error.fault() != Fault::kMemory) throw;
    capacity_ = slots_.size();
  }
  return slots_.begin();
}

}  // namespace ullm::server
