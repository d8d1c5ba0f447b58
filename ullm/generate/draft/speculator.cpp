#include "ullm/generate/draft/speculator.h"

#include <algorithm>
#include <utility>

namespace ullm {
namespace {

// A hit rate follows about this many recent guesses.
constexpr float kMemory = 16;

// A costly drafter that is passed over regains this much, so that it is tried again in time.
constexpr float kRecovery = 0.005F;

// The model may split forced text into other tokens than the tokenizer does.
constexpr float kForcedChance = 0.9F;

}  // namespace

void Speculator::HitRate::Record(bool hit) {
  weight = std::min(weight + 1, kMemory);
  chance += ((hit ? 1.0F : 0.0F) - chance) / weight;
}

Speculator::Speculator(std::vector<std::unique_ptr<Drafter>> drafters, size_t most, PassCost cost)
    : most_(most), cost_(cost) {
  for (auto& drafter : drafters) {
    Source& source = sources_.emplace_back(Source{std::move(drafter), {}, {0.7F}});
    for (size_t level = 0; level < kConfidenceLevels; ++level) {
      source.by_confidence[level] = {source.drafter->Prior(level)};
    }
  }
}

// A pass yields `tokens` on average, for `cost`. One more guess is worth making if it adds tokens
// at a better rate than that. It counts only if all those before it are right, which has the chance
// `reach`.
void Speculator::Draft(std::vector<Token>& text, std::span<const Token> forced, size_t room) {
  trials_.clear();
  float tokens = 1;
  float cost = 1;
  float reach = 1;
  for (size_t index = 0; index < std::min(room, most_); ++index) {
    const float added = cost_.Of(index + 1) - cost_.Of(index);
    const Candidate best = index < forced.size()
                               ? Candidate{forced[index], kForcedChance, 0}
                               : BestGuess(text, index, added, tokens / cost / reach);
    cost += best.cost;
    reach *= best.chance;
    if (reach <= added * tokens / cost) break;
    text.push_back(best.token);
    tokens += reach;
    cost += added;
  }
  spent_ += cost;
}

// The guess would add `added` to the pass. `price` turns a cost into the chance of a hit that would
// repay it.
Speculator::Candidate Speculator::BestGuess(std::span<const Token> text, size_t index, float added,
                                            float price) {
  Candidate best = {kNoToken, 0, 0};
  for (Source& source : sources_) {
    const float cost = source.drafter->cost();
    const float to_beat = std::max(best.chance, added * price);
    if (cost > 0 && source.overall.chance < to_beat + cost * price) {
      if (index == 0) source.overall.chance += kRecovery * (1 - source.overall.chance);
      continue;
    }
    best.cost += cost;
    const auto guess = source.drafter->Next(text);
    if (!guess) continue;
    HitRate& level = source.by_confidence[guess->confidence];
    trials_.push_back({index, guess->token, &level, &source.overall});
    if (level.chance > best.chance) best = {guess->token, level.chance, best.cost};
  }
  return best;
}

void Speculator::Observe(size_t index, Token token) {
  for (const Trial& trial : trials_) {
    if (trial.index != index) continue;
    trial.level->Record(trial.token == token);
    trial.overall->Record(trial.token == token);
  }
}

}  // namespace ullm
