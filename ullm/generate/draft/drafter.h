#ifndef ULLM_GENERATE_DRAFT_DRAFTER_H_
#define ULLM_GENERATE_DRAFT_DRAFTER_H_

#include <memory>
#include <optional>
#include <span>

#include "ullm/generate/sampler.h"
#include "ullm/model/model.h"
#include "ullm/model/plan.h"

namespace ullm {

inline constexpr size_t kConfidenceLevels = 8;

struct Guess {
  Token token;
  size_t confidence;  // Below kConfidenceLevels. Each level has its own record of hits.
};

// The text that a guess continues. `tokens` ends with the `pending` guesses before it in this pass.
struct DraftContext {
  std::span<const Token> tokens;
  size_t pending;
  std::span<const Token> penalized;  // The part of `tokens` that the repeat penalty sees.
  const Sampler& sampler;            // As it is before the first of the guesses is checked.
};

// A source of guesses at the next token.
class Drafter {
 public:
  virtual ~Drafter() = default;

  virtual std::optional<Guess> Next(const DraftContext& context) = 0;

  // The chance that a guess is right, until there is a record.
  virtual float Prior(size_t confidence) const = 0;

  // What Next() costs, where a pass of the target model over one token costs 1.
  virtual float cost() const = 0;
};

// Prompt lookup: guesses what followed the longest earlier match for the end of the text.
std::unique_ptr<Drafter> MakeContextDrafter();

// Guesses with `draft`, which must outlive the result. One with another vocabulary is an Error.
std::unique_ptr<Drafter> MakeModelDrafter(const Model& draft, const Model& target,
                                          const SessionOptions& options);

}  // namespace ullm

#endif  // ULLM_GENERATE_DRAFT_DRAFTER_H_
