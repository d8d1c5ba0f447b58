#ifndef ULLM_MODEL_SEQUENCE_H_
#define ULLM_MODEL_SEQUENCE_H_

#include <span>
#include <vector>

#include "ullm/model/kv_cache.h"
#include "ullm/model/plan.h"

namespace ullm {

// How a token's keys and values were computed.
struct TokenOrigin {
  uint32_t position;  // For RoPE. It exceeds the token's index once earlier tokens are discarded.
  uint64_t id;        // A hash of the token, its position and every token that it attended to.
};

struct SavedToken {
  Token token;
  TokenOrigin origin;
  Bytes rows;  // As KvCache lays them out.
};

// Tokens with their keys and values, and the edits that need no forward pass.
class Sequence {
 public:
  Sequence(const Checkpoint& checkpoint, const SessionPlan& plan);

  std::span<const Token> tokens() const { return tokens_; }
  std::span<const TokenOrigin> origins() const { return origins_; }
  const KvCache& cache() const { return cache_; }

  // How many leading tokens have the bits that a new session would give them: all of them, unless
  // later ones attended to tokens that have been discarded.
  size_t exact_tokens() const;

  // Throws if there is no room for `tokens`, or if one is not in the vocabulary.
  void CheckFits(std::span<const Token> tokens) const;

  // Appends at most a batch, whose keys and values the caller must then put in the cache.
  void Extend(std::span<const Token> tokens);

  // Keeps the first `count` tokens, or none if the windowed layers have dropped what would be
  // needed to go on from there. They keep enough to go back at least a batch.
  void Truncate(size_t count);

  // Drops `count` tokens from `first` on, and keeps the later ones as they are. The keys of the
  // earlier ones are rotated forward to close the gap, always from their original values, so
  // rounding does not build up. If the windowed layers lack what would be needed, it keeps no
  // tokens.
  void Discard(size_t first, size_t count);

  // A token's rows as they were computed.
  std::vector<std::byte> ExportRows(size_t index) const;

  // Replaces the sequence by the longest prefix of `saved` that fits and has the windowed rows that
  // it needs. Positions must rise, and each token's rows must have a size that KvCache gives.
  void Restore(std::span<const SavedToken> saved);

  // Restores the first `count` tokens of another sequence of the same model and KV type.
  void CopyPrefix(const Sequence& from, size_t count);

 private:
  // How far the token's keys must be rotated to lie at their index's distance from the last token.
  size_t GapAfter(size_t index) const;
  void RotateEarlierKeys();

  const Checkpoint* checkpoint_;
  SessionPlan plan_;
  KvCache cache_;
  std::vector<Token> tokens_;
  std::vector<TokenOrigin> origins_;
  std::vector<std::vector<std::byte>> original_rows_;  // Of the leading tokens that are rotated.
};

}  // namespace ullm

#endif  // ULLM_MODEL_SEQUENCE_H_
