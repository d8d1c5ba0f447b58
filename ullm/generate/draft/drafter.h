#ifndef ULLM_GENERATE_DRAFT_DRAFTER_H_
#define ULLM_GENERATE_DRAFT_DRAFTER_H_

#include <memory>
#include <optional>
#include <span>

#include "ullm/model/model.h"
#include "ullm/model/plan.h"

namespace ullm {

inline constexpr size_t kConfidenceLevels = 8;

struct Guess {
  Token token;
  size_t confidence;  // Below kConfidenceLevels. Each level has its own record of hits.
};

// A source of guesses at the next token.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // `text` is not empty, and may end in earlier guesses.
  virtual std::optional<Guess> Next(std::span<const Token> text) = 0;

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
