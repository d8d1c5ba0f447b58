#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "tests/support/session.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/template.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/generate/draft.h"
#include "ullm/generate/generation.h"
#include "ullm/generate/sampler.h"

namespace ullm::fuzz {
namespace {

void RequireKnown(std::span<const Token> tokens, const Vocabulary& vocabulary) {
  for (const Token token : tokens) {
    Require(token >= 0 && std::cmp_less(token, vocabulary.pieces.size()), "each id has a piece");
  }
}

// The last pieces are the likeliest to be merged ones, and to have been damaged.
std::string SpellLastPieces(const Tokenizer& tokenizer) {
  constexpr Token kMost = 64;
  const auto count = static_cast<Token>(tokenizer.vocabulary().pieces.size());
  std::string text;
  for (Token token = std::max(0, count - kMost); token <= count; ++token) {
    text += tokenizer.Decode(token, text.empty());
  }
  return text;
}

void Evaluate(const Model& model, const Kernels& kernels) {
  Session session(model, {.context = 8, .threads = 1, .kernels = &kernels, .kv = {}});
  const auto last = static_cast<Token>(model.shape().vocab - 1);
  const std::vector<Token> batch = {0, last, last / 2, 0, last};
  Sampler sampler({.seed = 1}, kernels);
  const Token next = sampler.Sample(session.Eval(batch), batch);
  Require(next >= 0 && next <= last, "the sampler picks a token of the model");
  session.Eval({&next, 1});
}

void UseLearntTables(const Model& model, const Kernels& kernels) {
  const std::vector<Token> text = {0, 0};
  const auto is_known = [&](Token token) {
    return token >= 0 && std::cmp_less(token, model.shape().vocab);
  };
  const auto guess =
      MakePhraseDrafter(model.checkpoint().acceleration, model.shape().vocab).next(text);
  Require(guess && is_known(guess->token), "a guess is a token of the model");
  if (model.checkpoint().acceleration.rank() == 0) return;
  Transformer transformer(model, {.context = 8, .threads = 1, .kernels = &kernels, .kv = {}});
  KvCache cache = transformer.NewCache();
  const float full = transformer.Eval(cache, text)[0];
  Shortlist shortlist(transformer);
  shortlist.Estimate({1, 2});
  const auto listed = shortlist.Choose(1, text);
  Require(std::ranges::all_of(listed, is_known), "a shortlist has only tokens of the model");
  Require(shortlist.Logits(1, listed)[0] == full || NeedsDecoding(model.checkpoint().classifier),
          "a listed token has its full logit");
}

void Convert(const Checkpoint& checkpoint, std::optional<TensorType> type) {
  const auto choose = type ? gguf::ChooseType([&](TensorId) { return *type; }) : nullptr;
  const gguf::Plan plan = gguf::PlanConversion(checkpoint, Opposite(checkpoint.order), choose);
  std::string file;
  gguf::Write(plan, [&](Bytes bytes) { file += AsText(bytes); });
  Require(file.size() == gguf::SizeOf(plan), "a conversion has the size that was planned");
  try {
    const Blob blob = {AsBytes(file), nullptr};
    gguf::ReadCheckpoint({&blob, 1});
  } catch (const Error& error) {
    Require(false, Format("a conversion loads, but {}", error.what()));
  }
}

}  // namespace

bool IsSafeToShow(std::string_view text) { return PrintableText(text) == text; }

void Exercise(const Vocabulary& vocabulary) {
  const Tokenizer tokenizer(vocabulary);
  const std::string text =
      "Hi  ab, it's 1234 \u00F6\u682A\n\n<s>\xE6\xAD" + SpellLastPieces(tokenizer);
  RequireKnown(tokenizer.Encode(text), vocabulary);

  const std::vector<Message> messages = {{"user", "a"}, {"assistant", "b"}, {"user", "c"}};
  for (const std::string& source : {std::string(), ReadTemplate("llama2")}) {
    try {
      const Request request = {.chat = {source}};
      RequireKnown(ChatTemplate(tokenizer, request).Render(messages, 1024).tokens, vocabulary);
    } catch (const Error& error) {
      Require(std::string_view{error.what()}.starts_with("the chat template"),
              "only a template is refused");
    }
  }
}

void Exercise(Checkpoint checkpoint) {
  const Model model(std::move(checkpoint));
  for (const Kernels* kernels : AvailableKernels()) {
    Evaluate(model, *kernels);
    UseLearntTables(model, *kernels);
  }
  if (!model.vocabulary().pieces.empty()) Exercise(model.vocabulary());
  Convert(model.checkpoint(), std::nullopt);
  Convert(model.checkpoint(), TensorType::kQ4_0);
}

}  // namespace ullm::fuzz
