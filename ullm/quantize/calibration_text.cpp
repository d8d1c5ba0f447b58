// The text to calibrate on: excerpts, or what the model writes.
#include <algorithm>
#include <array>
#include <optional>

#include "ullm/base/error.h"
#include "ullm/chat/template.h"
#include "ullm/generate/sampler.h"
#include "ullm/model/transformer.h"
#include "ullm/quantize/calibration.h"

namespace ullm {
namespace {

constexpr uint64_t kSeedStep = 0x9e3779b97f4a7c15;  // Sets each sampler far from the others.

// The model continues these.
constexpr std::array<std::string_view, 16> kOpenings = {"It was late in the evening when",
                                                        "import os\nimport sys\n\n\ndef",
                                                        "The history of the city begins",
                                                        "Chapter 1\n\n\"",
                                                        "/* Parse the header. */\nstatic int",
                                                        "Abstract\n\nWe study",
                                                        "Dear Sir,\n\nI",
                                                        "# Installation\n\n",
                                                        "Officials said on Tuesday that",
                                                        "She had not expected",
                                                        "Problem 3. Let x = 12 and",
                                                        "export function",
                                                        "I have been thinking about",
                                                        "Die Geschichte der",
                                                        "In the spring of that year, my",
                                                        "Ingredients:\n- 2"};

// And answers these.
constexpr std::array<std::string_view, 16> kRequests = {
    "Explain how a rainbow forms.",
    "Write a short story with some dialogue.",
    "Write a Python class for a queue, with tests.",
    "Hi! How are you today?",
    "A train covers 180 km in 2.5 hours. How far does it go in 40 minutes? Show your working.",
    "Plan a weekend in Lisbon for me.",
    "What caused the fall of the Roman Empire?",
    "Show me a C function that reverses a linked list.",
    "Write a polite email that declines a job offer.",
    "I can't sleep lately. Any advice?",
    "Give me a JSON object that describes a book, and an SQL table for it.",
    "Write a poem about the sea.",
    "Compare cats and dogs as pets.",
    "¿Cuál es la capital de Perú y por qué es famosa?",
    "How do I find large files with a shell command?",
    "Tell me about a famous scientist."};

size_t SequenceLength(const Model& model, size_t tokens) {
  return std::min({kLongestSequence, model.shape().context, tokens});
}

// Nothing if the model has no template, or one that fails.
std::optional<ChatTemplate> TemplateOf(const Tokenizer& tokenizer) {
  if (tokenizer.vocabulary().chat_template.empty()) return std::nullopt;
  try {
    static const Request kPlainRequest;
    ChatTemplate chat(tokenizer, kPlainRequest);
    const Message question = {kUserRole, "Hi"};
    chat.Check();
    chat.Render(std::vector{question, {kAssistantRole, ""}, question});
    return chat;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Writes one sequence: a prompt, the model's answer, and another prompt whenever that ends.
class Author {
 public:
  // With a `chat_template` the sequence is a conversation.
  Author(const Tokenizer& tokenizer, const ChatTemplate* chat_template, size_t prompt,
         uint64_t seed, const Kernels& kernels)
      : tokenizer_(&tokenizer),
        template_(chat_template),
        prompt_(prompt),
        sampler_({.top_p = 1, .seed = seed}, kernels) {
    AddPrompt();
  }

  void Continue(std::span<const float> logits) {
    const Token token = sampler_.Sample(logits);
    tokens_.push_back(token);
    if (tokenizer_->IsEnd(token)) AddPrompt();
  }

  const TokenSequence& tokens() const { return tokens_; }

 private:
  void AddPrompt() {
    constexpr size_t kStride = 5;
    if (template_ == nullptr) {
      const TokenSequence opening = StartSequence(
          tokenizer_->vocabulary(), tokenizer_->Encode(kOpenings[prompt_ % kOpenings.size()]));
      tokens_.insert(tokens_.end(), opening.begin(), opening.end());
    } else {
      const Message request = {kUserRole, std::string(kRequests[prompt_ % kRequests.size()])};
      TokenSequence added = template_->Render({&request, 1}).tokens;
      if (!tokens_.empty()) {
        // The reply stays as it was read, and the template's own ending takes its end token's
        // place.
        const TokenSequence two =
            template_->Render(std::vector{request, {kAssistantRole, ""}, request}).tokens;
        added.assign(two.begin() + static_cast<ptrdiff_t>(SharedPrefix(added, two)), two.end());
        if (!added.empty()) tokens_.pop_back();
      }
      tokens_.insert(tokens_.end(), added.begin(), added.end());
    }
    prompt_ += kStride;
  }

  const Tokenizer* tokenizer_;
  const ChatTemplate* template_;
  size_t prompt_;
  Sampler sampler_;
  TokenSequence tokens_;
};

}  // namespace

size_t CountTokens(std::span<const TokenSequence> sequences) {
  size_t count = 0;
  for (const TokenSequence& sequence : sequences) count += sequence.size();
  return count;
}

TokenSequence StartSequence(const Vocabulary& vocabulary, std::span<const Token> tokens) {
  const size_t first = vocabulary.add_bos && vocabulary.bos != kNoToken ? 1 : 0;
  TokenSequence sequence(first + tokens.size(), vocabulary.bos);
  std::ranges::copy(tokens, std::span(sequence).subspan(first).begin());
  return sequence;
}

std::vector<TokenSequence> ExcerptCalibrationText(const LoadedModel& loaded, std::string_view text,
                                                  size_t tokens) {
  constexpr size_t kMostBytesInAToken = 16;  // On average. It bounds the work on a huge text.
  const size_t length = SequenceLength(loaded.model, tokens);
  const size_t count = DivideUp(tokens, length);
  const auto at = [&](size_t i, size_t size) {
    return static_cast<size_t>(uint64_t{size} * i / count);
  };
  std::string excerpts;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = at(i, text.size());
    excerpts +=
        text.substr(first, std::min(at(i + 1, text.size()) - first, length * kMostBytesInAToken));
  }
  const std::vector<Token> all = loaded.tokenizer.Encode(excerpts);
  if (all.size() < kFewestCalibrationTokens) {
    Fail(Fault::kMalformed, "the text has {} tokens, and calibration needs at least {}", all.size(),
         kFewestCalibrationTokens);
  }

  std::vector<TokenSequence> sequences;
  for (size_t first = 0; first < all.size() && sequences.size() < count;) {
    const auto part = std::span(all).subspan(first, std::min(length, all.size() - first));
    TokenSequence& sequence =
        sequences.emplace_back(StartSequence(loaded.model.vocabulary(), part));
    sequence.resize(std::min(sequence.size(), length));
    first = std::max(first + length, at(sequences.size(), all.size()));
  }
  return sequences;
}

std::vector<TokenSequence> GenerateCalibrationText(const LoadedModel& loaded,
                                                   const RunOptions& options, size_t tokens,
                                                   const WorkProgress& on_progress) {
  const size_t length = SequenceLength(loaded.model, tokens);
  const size_t count = DivideUp(tokens, length);
  const std::optional<ChatTemplate> chat_template = TemplateOf(loaded.tokenizer);
  RunOptions batch_options = options;
  batch_options.context = length;
  Transformer transformer(loaded.model, batch_options);
  const RunPlan& plan = transformer.plan();
  const size_t most = CountTogether(plan, count);

  std::vector<TokenSequence> sequences;
  std::vector<KvCache> caches;
  while (sequences.size() < count) {
    std::vector<Author> authors;
    for (size_t i = sequences.size(); i < std::min(count, sequences.size() + most); ++i) {
      // The pattern has a period of 4, so every other sequence is a mixture too.
      const bool chat = chat_template && i % 4 >= 2;
      authors.emplace_back(loaded.tokenizer, chat ? &*chat_template : nullptr,
                           chat_template ? i / 4 * 2 + i % 2 : i, (i + 1) * kSeedStep,
                           *plan.kernels);
    }
    for (KvCache& cache : caches) cache.Truncate(0);
    for (size_t position = 1; position < length; ++position) {
      ContinueTogether(transformer, caches, authors,
                       [&](size_t i, auto logits) { authors[i].Continue(logits); });
      if (on_progress) {
        on_progress(sequences.size() * length + authors.size() * position, count * length);
      }
    }
    for (const Author& author : authors) sequences.emplace_back(author.tokens()).resize(length);
  }
  return sequences;
}

}  // namespace ullm
