// Speculative decoding: where draft tokens come from, and how many are worth a place in a pass.
#ifndef ULLM_GENERATE_DRAFT_H_
#define ULLM_GENERATE_DRAFT_H_

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ullm/model/model.h"

namespace ullm {

inline constexpr size_t kConfidenceLevels = 8;

struct Guess {
  Token token;
  size_t confidence;  // Below kConfidenceLevels. Each level has its own record of hits.
};

// A source of guesses at the next token.
struct Drafter {
  // `text` is not empty, and may end in earlier guesses.
  std::function<std::optional<Guess>(std::span<const Token> text)> next;
  std::array<float, kConfidenceLevels> priors;  // The chance of a hit, until there is a record.
  float cost = 0;  // Of next(), where a pass of the target model over one token costs 1.
};

// Guesses from the phrases of the text, and from those that a model's file has learnt, if any.
Drafter MakePhraseDrafter(const Acceleration& tables, size_t vocab);

// Guesses with `draft`, which must outlive the result. One with another vocabulary is an Error.
Drafter MakeModelDrafter(const Model& draft, const Model& target, const RunOptions& options);

inline constexpr size_t kDefaultDraftTokens = 7;
inline constexpr size_t kMostDraftTokens = 15;

// What a pass costs on this machine, where a pass with no guesses costs 1. It starts as a G5's
// modelled cost, and if it is `timed`, follows the clock.
class PassCost {
 public:
  PassCost(const Checkpoint& checkpoint, bool timed);

  float Of(size_t guesses) const;
  void Record(size_t guesses, double seconds);

  // Whether it is time for a pass with no guesses, which the others are measured against.
  bool wants_plain_pass() const { return timed_ && until_plain_ == 0; }

 private:
  float Modelled(size_t guesses) const;

  bool timed_;
  float bus_cycles_;          // For a weight.
  double plain_seconds_ = 0;  // Of a pass with no guesses; 0 until there has been one.
  size_t until_plain_ = 0;    // In passes.
  float excess_ = 0;          // What a guess has cost beyond its modelled cost.
};

// Chooses the guesses for each pass: as many as are likely to save more time than they cost.
class Speculator {
 public:
  // A `most` of 0 never guesses. `drafters` are asked in order, so the cheapest comes first.
  Speculator(std::vector<Drafter> drafters, size_t most, PassCost cost);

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
    Drafter drafter;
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

#endif  // ULLM_GENERATE_DRAFT_H_
