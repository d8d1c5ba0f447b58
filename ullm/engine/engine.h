// The one front end, under the program, the server and the C API.
#ifndef ULLM_ENGINE_ENGINE_H_
#define ULLM_ENGINE_ENGINE_H_

#include <list>
#include <memory>
#include <optional>
#include <span>

#include "ullm/chat/template.h"
#include "ullm/formats/load.h"
#include "ullm/generate/generation.h"

namespace ullm {

// A model with its tokenizer. Immutable, so any number of engines and threads may share one.
struct LoadedModel {
  explicit LoadedModel(Checkpoint checkpoint);

  Model model;
  Tokenizer tokenizer;
};

// Guesses always come from the context, and from `model` too if there is one.
struct DraftOptions {
  size_t tokens = kDefaultDraftTokens;  // The most in a pass. 0 turns guessing off.
  std::shared_ptr<const LoadedModel> model = nullptr;
  bool phrases = true;  // Use those that the model's file has learnt, if any.
};

// A model with its KV caches. The caches change how long a reply takes, and never its text.
class Engine {
 public:
  // It keeps as many caches as `cache_memory` holds at full length, from 1 to 8.
  Engine(std::shared_ptr<const LoadedModel> loaded, const RunOptions& options,
         const DraftOptions& draft = {}, uint64_t cache_memory = 0);

  // Starts the reply to `request`, which must outlive it, on the cache that shares the most with
  // its prompt. An engine serves one generation at a time.
  std::unique_ptr<Generation> Start(const Request& request);

  // What the prompt begins with, however the last message goes on. It can be read ahead.
  PromptTokens PromptStart(Request request) const;

  // Reads at most `most` more tokens of what a later prompt will begin with. Returns how many are
  // left.
  size_t ReadAhead(std::span<const Token> start, size_t most);

  KvCache& cache() { return caches_.back().cache; }  // The one that was used last.
  const KvCache& cache() const { return caches_.back().cache; }
  size_t most_caches() const { return most_caches_; }
  size_t context() const { return transformer_.plan().context; }

  uint64_t fingerprint() const;  // For a CacheFile. The first call reads all the weights.

  Transformer& transformer() { return transformer_; }
  const Transformer& transformer() const { return transformer_; }
  const Speculator& speculator() const { return speculator_; }
  const Model& model() const { return loaded_->model; }
  const Tokenizer& tokenizer() const { return loaded_->tokenizer; }

 private:
  struct Entry {
    KvCache cache;
    size_t prompt_tokens = 0;  // Of the last request that used it.
  };

  PromptTokens PromptFor(const Request& request, size_t written = 0) const {
    return Prompt(tokenizer(), request, context(), written, &counts_);
  }
  void ChooseCache(std::span<const Token> prompt);

  std::shared_ptr<const LoadedModel> loaded_;
  std::shared_ptr<const LoadedModel> draft_;
  Transformer transformer_;
  Speculator speculator_;
  std::list<Entry> caches_;  // The least recently used first.
  size_t most_caches_;
  mutable TokenCounts counts_;
  mutable std::optional<uint64_t> fingerprint_;
};

}  // namespace ullm

#endif  // ULLM_ENGINE_ENGINE_H_
