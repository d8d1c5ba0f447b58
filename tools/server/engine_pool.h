// The KV caches of the most recent conversations.

#ifndef TOOLS_SERVER_ENGINE_POOL_H_
#define TOOLS_SERVER_ENGINE_POOL_H_

#include <cstddef>
#include <functional>
#include <list>
#include <memory>

#include "ullm/engine/engine.h"
#include "ullm/generate/json_schema/schema.h"

namespace ullm::server {

struct Task {
  std::vector<Message> messages;  // If there are none, `prompt` is continued.
  std::string prompt;
  SamplerOptions sampling;
  StopRules stop;
  std::optional<JsonSchema> schema;
  bool forgets = false;  // Whether old turns may leave a full context.

  bool is_chat() const { return !messages.empty(); }
};

class EnginePool {
 public:
  using Factory = std::function<std::unique_ptr<Engine>()>;

  // Makes more engines like `first` as they are needed, up to `capacity` in all.
  EnginePool(std::unique_ptr<Engine> first, Factory make, size_t capacity);

  // Runs on the engine of the conversation that `task` continues. A new conversation gets a new
  // engine, or else the least recently used.
  Outcome Run(const Task& task, const Callbacks& callbacks);

 private:
  struct Slot {
    std::unique_ptr<Engine> engine;
    Task last = {};     // Only its messages and prompt.
    size_t cached = 0;  // Tokens of the current task.
  };
  using Slots = std::list<Slot>;

  Slots::iterator Choose(const Task& task);
  void CopyLongestPrefix(Slot& slot);

  Slots slots_;  // The least recently used first.
  Factory make_;
  size_t capacity_;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_ENGINE_POOL_H_
