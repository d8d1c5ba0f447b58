// The generation loop: draft, evaluate, constrain, sample, stop.
#ifndef ULLM_GENERATE_GENERATION_H_
#define ULLM_GENERATE_GENERATION_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ullm/generate/constraint.h"
#include "ullm/generate/draft.h"
#include "ullm/generate/sampler.h"
#include "ullm/generate/text_stream.h"
#include "ullm/model/transformer.h"

namespace ullm {

// The logits of only the tokens that sampling might pick, which a narrow copy of the classifier
// finds. The list and its logits depend only on a token's own hidden state and the text before it.
class Shortlist {
 public:
  // Whether the model has a shortlist, and this sampling keeps near enough to the top to use it.
  static bool Suits(const Checkpoint& checkpoint, const SamplerOptions& sampling,
                    const LogitBias& bias);

  explicit Shortlist(Transformer& transformer);

  // Scores every token roughly, for up to kSmallestBatch `rows` of the transformer's last batch.
  // They share one reading of the narrow copy.
  void Estimate(Range rows);

  // For one of those rows, once: the tokens that scored best, and all that `text` or `bias` has, in
  // order of id.
  std::span<const Token> Choose(size_t row, std::span<const Token> text,
                                const LogitBias& bias = {});

  // The row's logits. Those of `tokens` have the bits of the full product, and the rest mean
  // nothing.
  std::span<const float> Logits(size_t row, std::span<const Token> tokens);

 private:
  Transformer& transformer_;
  const Acceleration& tables_;
  const Matrix& classifier_;
  MatMul matmul_;
  Activations mean_;
  Activations bias_;
  Activations centered_;   // [dim]
  Activations projected_;  // [rank]
  Activations scores_;     // [vocab]
  size_t first_row_ = 0;
  Buffer<Token> chosen_;
  Buffer<std::byte> input_;     // A hidden state, as the classifier's kernel takes it.
  Buffer<std::byte> gathered_;  // For each thread, kRowGroup rows of the classifier.
};

// What a model reads before it writes.
struct PromptTokens {
  std::vector<Token> tokens;
  TextFormat format = {};
  size_t forgotten_turns = 0;
};

struct GenerationOptions {
  SamplerOptions sampling;
  LogitBias logit_bias = {};
  StopRules stop = {};
  std::optional<size_t> top_log_probabilities = {};
  bool penalizes_prompt = true;  // If not, the repeat penalty sees only the new tokens.
  std::unique_ptr<Constraint> constraint = nullptr;
  std::optional<CallReader> calls = {};

  // If set, it is called when the context is full. It gives a shorter prompt, if there is one, to
  // go before the `written` tokens.
  std::function<PromptTokens(size_t written)> shorten = nullptr;
};

struct Timing {
  size_t tokens = 0;  // That went through the model, wrong guesses apart.
  double seconds = 0;

  double rate() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

struct Outcome {
  StopReason reason = StopReason::kEndToken;
  std::string text;  // All that the deltas gave.
  std::vector<ToolCall> calls;
  std::vector<Token> tokens;  // The new ones, without an end token that stopped them.

  // If they were asked for: for each of `tokens`, what LogProbabilities() gives.
  std::vector<std::vector<LogProbability>> log_probabilities;

  bool is_cut = false;  // Constrained text was closed for lack of room, or left unfinished.
  uint64_t seed = 0;
  size_t forgotten_turns = 0;  // Of a conversation: those that the model did not see.
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // Those of the prompt that were not read again.
  size_t passes = 0;         // Over the weights, after the prompt.
  size_t guessed = 0;        // Tokens that were guessed rightly, each of which saved a pass.
  Timing prompt;
  Timing generation;

  double tokens_per_pass() const {
    return passes > 0 ? static_cast<double>(generation.tokens) / static_cast<double>(passes) : 1;
  }
};

// One text in progress. Each token is sampled from the logits that the plain loop would have had,
// in the same order. So guesses and cached tokens change how many passes it takes, and nothing
// else.
class Generation {
 public:
  // The prompt must fit and not be empty. The references must outlive the generation, and nothing
  // else may change the cache until it is done.
  Generation(Transformer& transformer, KvCache& cache, const Tokenizer& tokenizer,
             Speculator& speculator, PromptTokens prompt, GenerationOptions options);

  // Makes one pass over the weights, and returns its text. The pass reads a batch of the prompt, or
  // writes at least one token. It must not be called once done(), or after it has thrown.
  Delta Next();

  // Ends it early, and returns the text that was held back.
  Delta Cancel() { return Deliver(StopReason::kCancelled); }

  bool done() const { return done_; }

  // Tokens of the prompt that are still to be read. outcome().prompt counts those that have been.
  size_t unread() const { return is_reading_ && !done_ ? text_.size() - cache_.size() : 0; }

  // So far. Its reason is set once done().
  const Outcome& outcome() const { return outcome_; }

 private:
  void BeginReading(PromptTokens prompt);
  std::optional<StopReason> Read();
  std::optional<StopReason> Write();
  void Evaluate(std::span<const Token> tokens, size_t first_wanted, const LogitsCallback& callback);
  std::optional<StopReason> Step(size_t row, std::span<const float> logits);
  Token Sample(size_t row, std::span<const float> logits);
  Delta Deliver(std::optional<StopReason> reason);

  Transformer& transformer_;
  KvCache& cache_;
  const Tokenizer& tokenizer_;
  Speculator& speculator_;
  GenerationOptions options_;
  Sampler sampler_;
  std::optional<Shortlist> shortlist_;
  TextStream stream_;
  std::vector<Token> text_;  // The prompt and the new tokens. The cache lacks at least the last.
  bool is_reading_ = true;
  bool done_ = false;
  Outcome outcome_;
};

// Whether free text stops at `token`. The story models end with BOS.
bool EndsText(const Tokenizer& tokenizer, Token token);

}  // namespace ullm

#endif  // ULLM_GENERATE_GENERATION_H_
