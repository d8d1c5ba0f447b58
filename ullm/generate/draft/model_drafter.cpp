#include <algorithm>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/generate/draft/drafter.h"
#include "ullm/generate/draft/pass_cost.h"
#include "ullm/generate/prompt.h"

namespace ullm {
namespace {

// Fine-tunes rename spare tokens and add a few, so only ordinary pieces must agree.
void CheckSameVocabulary(const Model& draft, const Model& target) {
  constexpr size_t kMostAddedPieces = 128;
  const auto& ours = draft.vocabulary().pieces;
  const auto& theirs = target.vocabulary().pieces;
  const auto refuse = [&](const std::string& difference) {
    Fail(Fault::kUnsupported, "{}: it cannot be a draft for {}, whose vocabulary differs: {}",
         draft.checkpoint().path, target.checkpoint().path, difference);
  };
  const size_t shared = std::min(ours.size(), theirs.size());
  if (std::max(ours.size(), theirs.size()) - shared > kMostAddedPieces) {
    refuse(Format("{} tokens against {}", ours.size(), theirs.size()));
  }
  for (size_t i = 0; i < shared; ++i) {
    const bool ordinary =
        ours[i].kind == PieceKind::kNormal || theirs[i].kind == PieceKind::kNormal;
    if (ordinary && ours[i].text != theirs[i].text) {
      refuse(Format("token {} is {} against {}", i, Quote(ours[i].text), Quote(theirs[i].text)));
    }
  }
}

class ModelDrafter final : public Drafter {
 public:
  ModelDrafter(const Model& draft, const Model& target, const SessionOptions& options)
      : session_(draft, options),
        vocab_(std::min(draft.shape().vocab, target.shape().vocab)),
        cost_(PassBytes(draft.checkpoint()) / PassBytes(target.checkpoint())),
        probabilities_(vocab_) {}

  std::optional<Guess> Next(std::span<const Token> text) override {
    // A token that only the target has stands as token 0. That can spoil guesses, but not the text.
    tokens_.assign(text.begin(), text.end());
    std::ranges::replace_if(
        tokens_, [&](Token token) { return static_cast<size_t>(token) >= vocab_; }, 0);

    // A long prompt is read a batch for each pass, so that the reply starts at once.
    const auto unread = Rewind(session_, tokens_);
    if (unread.size() > session_.batch()) {
      session_.Feed(unread.first(session_.batch()));
      return std::nullopt;
    }
    const auto logits = session_.Eval(unread).first(vocab_);

    const auto token = static_cast<Token>(session_.kernels().argmax(logits.data(), vocab_));
    session_.kernels().softmax(logits.data(), vocab_, 1, probabilities_.data());
    const auto level = static_cast<size_t>(probabilities_[token] * kConfidenceLevels);
    return Guess{token, std::min(level, kConfidenceLevels - 1)};
  }

  float Prior(size_t confidence) const override {
    return 0.3F + 0.09F * static_cast<float>(confidence);
  }

  float cost() const override { return cost_; }

 private:
  Session session_;
  size_t vocab_;
  float cost_;
  std::vector<Token> tokens_;
  std::vector<float> probabilities_;
};

}  // namespace

std::unique_ptr<Drafter> MakeModelDrafter(const Model& draft, const Model& target,
                                          const SessionOptions& options) {
  CheckSameVocabulary(draft, target);
  return std::make_unique<ModelDrafter>(draft, target, options);
}

}  // namespace ullm
