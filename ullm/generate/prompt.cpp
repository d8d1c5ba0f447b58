#include "ullm/generate/prompt.h"

#include <algorithm>

namespace ullm {

std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<Token> tokens = tokenizer.Encode(text);
  if (vocabulary.bos != kNoToken && (vocabulary.add_bos || tokens.empty())) {
    tokens.insert(tokens.begin(), vocabulary.bos);
  }
  return tokens;
}

bool EndsText(const Tokenizer& tokenizer, Token token) {
  return token != kNoToken && (token == tokenizer.vocabulary().bos || tokenizer.IsEnd(token));
}

size_t SharedPrefix(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

std::span<const Token> Rewind(Session& session, std::span<const Token> wanted) {
  if (wanted.empty()) return wanted;
  session.Truncate(SharedPrefix(wanted.first(wanted.size() - 1), session.tokens()));
  return wanted.subspan(session.tokens().size());
}

size_t Prefill(Session& session, std::span<const Token> tokens, const Callbacks& callbacks,
               std::span<const float>* logits) {
  for (size_t done = 0;;) {
    if (callbacks.on_progress) callbacks.on_progress(done, tokens.size());
    if (done == tokens.size() || callbacks.Cancelled()) return done;
    const auto batch = tokens.subspan(done, std::min(session.batch(), tokens.size() - done));
    done += batch.size();
    if (done == tokens.size() && logits != nullptr) {
      *logits = session.Eval(batch);
    } else {
      session.Feed(batch);
    }
  }
}

}  // namespace ullm
