#include "ullm/generate/generate.h"

#include <utility>

#include "ullm/base/error.h"
#include "ullm/generate/continuation.h"

namespace ullm {

std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<Token> tokens = tokenizer.Encode(text);
  if (vocabulary.bos != kNoToken && (vocabulary.add_bos || tokens.empty())) {
    tokens.insert(tokens.begin(), vocabulary.bos);
  }
  return tokens;
}

Outcome Generate(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                 std::span<const Token> prompt, const StopRules& rules,
                 const Callbacks& callbacks) {
  if (prompt.empty()) Fail(Fault::kArgument, "there is nothing to continue; give a prompt");
  const size_t room = session.context() - session.tokens().size();
  if (prompt.size() > room) {
    Fail(Fault::kContextFull, "the prompt has {} tokens, and the context has room for {}",
         prompt.size(), room);
  }

  const Token bos = tokenizer.vocabulary().bos;
  Continuation continuation(
      session, tokenizer, sampler, rules, callbacks,
      {.is_end = [&](Token token) { return token == bos || tokenizer.IsEnd(token); },
       .starts_text = prompt.back() == bos,
       .penalizes_prompt = true});
  continuation.Run(prompt);
  return std::move(continuation).Finish();
}

}  // namespace ullm
