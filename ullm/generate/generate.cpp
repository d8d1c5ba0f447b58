#include "ullm/generate/generate.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/generate/continuation.h"

namespace ullm {

Outcome Generate(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                 std::span<const Token> prompt, const StopRules& rules,
                 const Callbacks& callbacks) {
  if (prompt.empty()) Fail(Fault::kArgument, "there is nothing to continue; give a prompt");
  const size_t room = session.context() - session.tokens().size();
  if (prompt.size() > room) {
    Fail(Fault::kContextFull, "the prompt has {} tokens, and the context has room for {}",
         prompt.size(), room);
  }

  Continuation continuation(session, tokenizer, sampler, rules, callbacks,
                            {.is_end = [&](Token token) { return EndsText(tokenizer, token); },
                             .starts_text = prompt.back() == tokenizer.vocabulary().bos,
                             .penalizes_prompt = true});
  continuation.Run(prompt);
  return std::move(continuation).Finish();
}

}  // namespace ullm
