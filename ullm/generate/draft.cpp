#include "ullm/generate/draft.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/model/transformer.h"

namespace ullm {
namespace {

// A G5's cycles for a weight, fitted to the "pass" rows of tools/measure/speed.py. A pass waits
// either for the bus or for the core. The first guesses use time that the core would have spent
// waiting.
constexpr float kBusBytesPerCycle = 1.25F;
constexpr float kUnpackCycles = 0.2F;
constexpr float kTokenCycles = 0.105F;
constexpr float kTokenCyclesBesideTheBus = 0.02F;

// Noise must never make a guess look free, or a long run of right guesses look worthless.
constexpr float kLeastPerGuess = 0.02F;
constexpr float kMostPerGuess = 0.7F;
constexpr float kSmoothing = 0.25F;
constexpr float kFading = 0.002F;
constexpr size_t kPassesBetweenPlainOnes = 64;

// Of the matrices that a pass reads. With a shortlist, the narrow copy stands for the classifier.
template <class Measure>
float SumOverMatrices(const Checkpoint& checkpoint, const Measure& measure) {
  const Acceleration& tables = checkpoint.acceleration;
  uint64_t sum = std::invoke(measure, tables.rank() > 0 ? tables.narrow : checkpoint.classifier);
  for (const TensorId id : TensorsOf(checkpoint)) {
    if (IsInLayer(id.role) && !IsVector(id.role)) sum += std::invoke(measure, checkpoint[id]);
  }
  return static_cast<float>(sum);
}

float PassBytes(const Checkpoint& checkpoint) {
  return SumOverMatrices(checkpoint, [](const Matrix& matrix) { return StorageBytes(matrix); });
}

// A hit rate follows about this many recent guesses.
constexpr float kMemory = 16;

// A costly drafter that is passed over regains this much, so that it is tried again in time.
constexpr float kRecovery = 0.005F;

// The model may split forced text into other tokens than the tokenizer does.
constexpr float kForcedChance = 0.9F;

constexpr size_t kLongestMatch = 16;

// How many of the tokens before `end` match those that `text` ends with.
size_t MatchLength(std::span<const Token> text, size_t end) {
  const size_t most = std::min(end, kLongestMatch);
  size_t length = 0;
  while (length < most && text[end - 1 - length] == text[text.size() - 1 - length]) ++length;
  return length;
}

// A binary search that stays within a table even if it is out of order.
void LookUp(const Acceleration& tables, uint32_t hash,
            std::vector<std::pair<uint32_t, float>>& seen) {
  constexpr size_t kMostEntries = 8;
  const size_t size = tables.phrase_count();
  size_t first = 0;
  for (size_t step = std::bit_floor(size); step > 0; step /= 2) {
    if (first + step <= size && tables.phrase(first + step - 1).hash < hash) first += step;
  }
  for (size_t i = first; i < std::min(size, first + kMostEntries); ++i) {
    const Phrase phrase = tables.phrase(i);
    if (phrase.hash == hash) {
      seen.emplace_back(phrase.token, Phrase::kUnit * static_cast<float>(phrase.count));
    }
  }
}

// Interpolates the counts of what followed the last 1, 2, 3 ... tokens, in the file's table and in
// the text. A longer phrase takes its share first, and more of it the more often it was seen.
std::optional<Guess> GuessFromPhrases(const Acceleration& tables, size_t vocab,
                                      std::span<const Token> text) {
  constexpr float kOwnWeight = 3;  // Of a match in the text, where one in the table has 1.
  constexpr float kUnseenWeight = 6;
  // The least chance of each confidence level.
  static constexpr std::array<float, kConfidenceLevels> kChances = {0,     0.05F, 0.1F, 0.2F,
                                                                    0.35F, 0.55F, 0.8F, 0.96F};

  // What followed each earlier match, by the match's length.
  std::array<std::vector<Token>, kLongestMatch + 1> followers;
  for (size_t end = 1; end < text.size(); ++end) {
    if (text[end - 1] == text.back()) followers[MatchLength(text, end)].push_back(text[end]);
  }
  const std::vector<uint32_t> hashes = Phrase::HashesAtEnd(text);

  std::map<uint32_t, float> counts;
  std::map<uint32_t, float> chances;
  float left = 1;
  for (size_t length = kLongestMatch; length > 0; --length) {
    for (const Token token : followers[length]) counts[token] += kOwnWeight;
    std::vector<std::pair<uint32_t, float>> seen(counts.begin(), counts.end());
    if (length <= hashes.size()) LookUp(tables, hashes[length - 1], seen);
    float total = kUnseenWeight;
    for (const auto& [token, count] : seen) total += count;
    for (const auto& [token, count] : seen) {
      if (token < vocab) chances[token] += left * count / total;
    }
    left *= kUnseenWeight / total;
  }
  if (chances.empty()) return std::nullopt;
  const auto [token, chance] =
      *std::ranges::max_element(chances, {}, [](const auto& each) { return each.second; });
  const auto level = std::ranges::upper_bound(kChances, chance) - kChances.begin() - 1;
  return Guess{static_cast<Token>(token), static_cast<size_t>(level)};
}

class ModelDrafter {
 public:
  ModelDrafter(const Model& draft, const Model& target, const RunOptions& options)
      : transformer_(draft, options),
        cache_(transformer_.NewCache()),
        vocab_(std::min(draft.shape().vocab, target.shape().vocab)),
        probabilities_(vocab_) {}

  std::optional<Guess> Next(std::span<const Token> text) {
    // A token that only the target has stands as token 0. That can spoil guesses, but not the text.
    tokens_.assign(text.begin(), text.end());
    std::ranges::replace_if(
        tokens_, [&](Token token) { return static_cast<size_t>(token) >= vocab_; }, 0);

    // A long prompt is read a batch for each pass, so that the reply starts at once.
    cache_.Rewind(std::span(tokens_).first(tokens_.size() - 1));
    const auto unread = std::span(tokens_).subspan(cache_.size());
    if (const size_t batch = transformer_.plan().batch; unread.size() > batch) {
      transformer_.Feed(cache_, unread.first(batch));
      return std::nullopt;
    }
    const auto logits = transformer_.Eval(cache_, unread).first(vocab_);

    const auto token = static_cast<Token>(transformer_.kernels().argmax(logits.data(), vocab_));
    transformer_.kernels().softmax(logits.data(), vocab_, 1, probabilities_.data());
    const auto level = static_cast<size_t>(probabilities_[token] * kConfidenceLevels);
    return Guess{token, std::min(level, kConfidenceLevels - 1)};
  }

 private:
  Transformer transformer_;
  KvCache cache_;
  size_t vocab_;
  std::vector<Token> tokens_;
  std::vector<float> probabilities_;
};

}  // namespace

Drafter MakePhraseDrafter(const Acceleration& tables, size_t vocab) {
  return {std::bind_front(GuessFromPhrases, tables, vocab),
          {0.03F, 0.08F, 0.15F, 0.28F, 0.45F, 0.65F, 0.82F, 0.95F}};
}

Drafter MakeModelDrafter(const Model& draft, const Model& target, const RunOptions& options) {
  constexpr size_t kMostAddedPieces = 128;  // By a fine-tune.
  InFile(
      Format("{}: it cannot be a draft for {}", draft.checkpoint().path, target.checkpoint().path),
      [&] { RequireSameVocabulary(draft.vocabulary(), target.vocabulary(), kMostAddedPieces); });
  return {
      std::bind_front(&ModelDrafter::Next, std::make_shared<ModelDrafter>(draft, target, options)),
      {0.3F, 0.39F, 0.48F, 0.57F, 0.66F, 0.75F, 0.84F, 0.93F},
      PassBytes(draft.checkpoint()) / PassBytes(target.checkpoint())};
}

PassCost::PassCost(const Checkpoint& checkpoint, bool timed) : timed_(timed) {
  const float weights = SumOverMatrices(checkpoint, &Matrix::values);
  // A float type's bytes and multiplies both grow, so it gains no more than an 8-bit one.
  bus_cycles_ = std::min(PassBytes(checkpoint) / weights, 1.1F) / kBusBytesPerCycle;
}

float PassCost::Modelled(size_t guesses) const {
  const auto cycles = [&](float tokens) {
    return std::max(bus_cycles_ + kTokenCyclesBesideTheBus * tokens,
                    kUnpackCycles + kTokenCycles * tokens);
  };
  return cycles(static_cast<float>(guesses + 1)) / cycles(1);
}

float PassCost::Of(size_t guesses) const {
  if (guesses == 0) return 1;
  return std::max(Modelled(guesses) + excess_ * static_cast<float>(guesses),
                  Of(guesses - 1) + kLeastPerGuess);
}

void PassCost::Record(size_t guesses, double seconds) {
  if (!timed_) return;
  if (guesses == 0) {
    // A pass can be delayed but not hurried, so a quick one counts at once.
    const double smoothed = plain_seconds_ + kSmoothing * (seconds - plain_seconds_);
    plain_seconds_ = plain_seconds_ > 0 ? std::min(seconds, smoothed) : seconds;
    until_plain_ = kPassesBetweenPlainOnes;
    // A cost that was measured in a busy moment fades, so that guesses are tried again in time.
    excess_ *= 1 - kFading;
  } else if (plain_seconds_ > 0) {
    until_plain_ -= std::min<size_t>(until_plain_, 1);
    const auto count = static_cast<float>(guesses);
    const float cost =
        std::min(static_cast<float>(seconds / plain_seconds_), 1 + kMostPerGuess * count);
    excess_ += kSmoothing * ((cost - Modelled(guesses)) / count - excess_);
  }
}

void Speculator::HitRate::Record(bool hit) {
  weight = std::min(weight + 1, kMemory);
  chance += ((hit ? 1.0F : 0.0F) - chance) / weight;
}

Speculator::Speculator(std::vector<Drafter> drafters, size_t most, PassCost cost)
    : most_(most), cost_(cost) {
  for (auto& drafter : drafters) {
    Source& source = sources_.emplace_back(Source{std::move(drafter), {}, {0.7F}});
    for (size_t level = 0; level < kConfidenceLevels; ++level) {
      source.by_confidence[level] = {source.drafter.priors[level]};
    }
  }
}

// A pass yields `tokens` on average, for `cost`. One more guess is worth making if it adds tokens
// at a better rate than that. It counts only if all those before it are right, which has the chance
// `reach`.
void Speculator::Draft(std::vector<Token>& text, std::span<const Token> forced, size_t room) {
  trials_.clear();
  if (cost_.wants_plain_pass()) room = 0;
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
    const float cost = source.drafter.cost;
    const float to_beat = std::max(best.chance, added * price);
    if (cost > 0 && source.overall.chance < to_beat + cost * price) {
      if (index == 0) source.overall.chance += kRecovery * (1 - source.overall.chance);
      continue;
    }
    best.cost += cost;
    const auto guess = source.drafter.next(text);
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
