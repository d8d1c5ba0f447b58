#ifndef TESTS_SUPPORT_SESSION_H_
#define TESTS_SUPPORT_SESSION_H_

#include "ullm/model/transformer.h"

namespace ullm {

// A transformer with one cache of its own.
struct Session {
  Session(const Model& model, const RunOptions& options)
      : transformer(model, options), cache(transformer.NewCache()) {}

  std::span<const float> Eval(std::span<const Token> added) {
    return transformer.Eval(cache, added);
  }
  void Feed(std::span<const Token> added) { transformer.Feed(cache, added); }
  void EvalEach(std::span<const Token> added, const LogitsCallback& callback) {
    transformer.Eval(cache, added, 0, callback);
  }
  void Truncate(size_t count) { cache.Truncate(count); }
  std::span<const Token> tokens() const { return cache.tokens(); }

  Transformer transformer;
  KvCache cache;
};

}  // namespace ullm

#endif  // TESTS_SUPPORT_SESSION_H_
