#ifndef TESTS_SUPPORT_CHAIN_MODEL_H_
#define TESTS_SUPPORT_CHAIN_MODEL_H_

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/engine/engine.h"
#include "ullm/model/model.h"

namespace ullm {

// A model whose likeliest next token is a given function of the last. Its layer does nothing; a
// token's embedding is its successor's id in bits of +1 and -1, and the classifier matches those.
// So a logit is kGain times the bits that agree with the successor's, less those that do not.
class ChainModel {
 public:
  static constexpr Token kBos = 1;
  static constexpr Token kEos = 2;
  static constexpr Token kSpace = 259;
  static constexpr Token kTurnStart = 260;
  static constexpr Token kTurnEnd = 261;
  static constexpr size_t kVocab = 262;
  static constexpr size_t kBits = 10;
  static constexpr float kGain = 1.5F;

  static Token Byte(char c) { return 3 + static_cast<unsigned char>(c); }

  // Each of `bytes` is followed by the next, and the last by `end`.
  static std::map<Token, Token> Spelling(std::string_view bytes, Token end = kEos) {
    std::map<Token, Token> next = {{Byte(bytes.back()), end}};
    for (size_t i = 1; i < bytes.size(); ++i) next[Byte(bytes[i - 1])] = Byte(bytes[i]);
    return next;
  }

  // EOS follows any token that `next` lacks.
  explicit ChainModel(const std::map<Token, Token>& next, bool add_bos = true)
      : loaded_(std::make_shared<LoadedModel>(Build(next, add_bos))) {}

  const std::shared_ptr<const LoadedModel>& loaded() const { return loaded_; }
  const Model& model() const { return loaded_->model; }
  const Tokenizer& tokenizer() const { return loaded_->tokenizer; }

  // Control tokens by their names.
  std::string Spell(std::span<const Token> tokens) const {
    std::string text;
    for (const Token token : tokens) text += tokenizer().Spell(token);
    return text;
  }

 private:
  Matrix Keep(size_t rows, size_t columns, std::vector<float> values = {}) {
    values.resize(rows * columns);
    const Bytes bytes = std::as_bytes(std::span(weights_.emplace_back(std::move(values))));
    return {.data = bytes.data(), .rows = rows, .columns = columns};
  }

  static void AppendBits(Token token, std::vector<float>& values) {
    for (size_t bit = 0; bit < kBits; ++bit) values.push_back((token >> bit & 1) != 0 ? 1 : -1);
  }

  Vocabulary BuildVocabulary(bool add_bos) {
    Vocabulary vocabulary;
    vocabulary.pieces = {{"<unk>", 0, PieceKind::kUnknown},
                         {"<s>", 0, PieceKind::kControl},
                         {"</s>", 0, PieceKind::kControl}};
    for (int byte = 0; byte < 256; ++byte) {
      names_.push_back(Format("<0x{:02X}>", byte));
      vocabulary.pieces.push_back({names_.back(), 0, PieceKind::kByte});
    }
    vocabulary.pieces.push_back({"\u2581", 0, PieceKind::kNormal});
    vocabulary.pieces.push_back({"<|im_start|>", 0, PieceKind::kControl});
    vocabulary.pieces.push_back({"<|im_end|>", 0, PieceKind::kControl});
    vocabulary.unknown = 0;
    vocabulary.bos = kBos;
    vocabulary.eos = kEos;
    vocabulary.other_ends = {kTurnEnd};
    vocabulary.add_bos = add_bos;
    vocabulary.add_space_prefix = false;
    return vocabulary;
  }

  Checkpoint Build(const std::map<Token, Token>& next, bool add_bos) {
    std::vector<float> successors;
    std::vector<float> selves;
    for (Token token = 0; token < static_cast<Token>(kVocab); ++token) {
      AppendBits(next.contains(token) ? next.at(token) : kEos, successors);
      AppendBits(token, selves);
    }
    Checkpoint checkpoint;
    checkpoint.shape = {kBits, 2, 1, 1, 1, 2, kVocab, 4096};
    checkpoint.embedding = Keep(kVocab, kBits, successors);
    LayerWeights& layer = checkpoint.layers.emplace_back();
    layer[Role::kAttentionNorm] = layer[Role::kFfnNorm] = Keep(1, kBits);
    layer[Role::kQuery] = layer[Role::kKey] = layer[Role::kValue] = layer[Role::kGate] =
        layer[Role::kUp] = Keep(2, kBits);
    layer[Role::kOutput] = layer[Role::kDown] = Keep(kBits, 2);
    checkpoint.final_norm = Keep(1, kBits, std::vector<float>(kBits, kGain));
    checkpoint.classifier = Keep(kVocab, kBits, selves);
    checkpoint.vocabulary = BuildVocabulary(add_bos);
    return checkpoint;
  }

  std::deque<std::vector<float>> weights_;
  std::deque<std::string> names_;
  std::shared_ptr<const LoadedModel> loaded_;
};

inline RunOptions OneThread(size_t context) {
  RunOptions options;
  options.context = context;
  options.threads = 1;
  return options;
}

// Steps a generation to its end, and calls each(generation, text) after every pass.
inline Outcome Generate(Engine& engine, const Request& request,
                        const std::function<void(Generation&, const std::string&)>& each = {}) {
  const auto generation = engine.Start(request);
  while (!generation->done()) {
    const Delta delta = generation->Next();
    if (each) each(*generation, delta.text);
  }
  return generation->outcome();
}

}  // namespace ullm

#endif  // TESTS_SUPPORT_CHAIN_MODEL_H_
