#ifndef ULLM_GENERATE_DRAFT_SPECULATOR_H_
#define ULLM_GENERATE_DRAFT_SPECULATOR_H_

#include <array>
#include <memory>
#include <vector>

#include "ullm/generate/draft/drafter.h"
#include "ullm/generate/draft/pass_cost.h"

namespace ullm {

inline constexpr size_t kDefaultDraftTokens = 7;
inline constexpr size_t kMostDraftTokens = 15;

// Chooses the guesses for each pass: as many as are likely to save more time than they cost.
class Speculator {
 public:
  // A `most` of 0 never guesses. `drafters` are asked in order, so the cheapest comes first.
  Speculator(std::vector<std::unique_ptr<Drafter>> drafters, size_t most, PassCost cost);

  size_t most() const { return most_; }
  double spent() const { return spent_; }  // On all passes and drafts so far, in PassCost's unit.

  // Appends at most `room` guesses to `text`. The `forced` ones are taken first.
  void Draft(std::vector<Token>& text, std::span<const Token> forced, size_t room);

  // The token that the model gave for the pass's guess `index`. Call it in order, until one
  // differs.
  void Observe(size_t index, Token token);
  void RecordPass(size_t guesses, double seconds) { cost_.Record(guesses, seconds); }

 private:
  // A moving average of how often guesses were right.
  struct HitRate {
    float chance;
    float weight = 3;  // In guesses, of the evidence behind it.

    void Record(bool hit);
  };

  struct Source {
    std::unique_ptr<Drafter> drafter;
    std::array<HitRate, kConfidenceLevels> by_confidence;
    HitRate overall;
  };

  // A guess that was made, whether or not it went into the pass. Each is scored, since that is
  // free.
  struct Trial {
    size_t index;
    Token token;
    HitRate* level;
    HitRate* overall;
  };

  struct Candidate {
    Token token;
    float chance;
    float cost;  // Of asking the drafters.
  };

  Candidate BestGuess(std::span<const Token> text, size_t index, float added, float price);

  std::vector<Source> sources_;
  size_t most_;
  PassCost cost_;
  std::vector<Trial> trials_;
  double spent_ = 0;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_DRAFT_SPECULATOR_H_
