#include "ullm/formats/checks/validate.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

size_t ValidCount(std::string_view name, int64_t count, int64_t limit) {
  if (count < 1 || count > limit) {
    Fail(Fault::kMalformed, "its {} is {}, but must be from 1 to {}; download it again", name,
         count, limit);
  }
  return static_cast<size_t>(count);
}

float ValidConstant(std::string_view name, double value, double least, double greatest) {
  const bool in_range = value >= least && value <= greatest;  // Which NaN is not.
  if (!in_range) {
    Fail(Fault::kMalformed, "its {} is {:g}, but must be from {:g} to {:g}; download it again",
         name, value, least, greatest);
  }
  return static_cast<float>(value);
}

void RequireDivisible(std::string_view whole_name, size_t whole, std::string_view part_name,
                      size_t part) {
  if (whole % part != 0) {
    Fail(Fault::kMalformed, "its {}, {}, does not divide by its {}, {}; download it again",
         whole_name, whole, part_name, part);
  }
}

}  // namespace

Shape ValidShape(const ClaimedShape& claim) {
  Shape shape;
  shape.dim = ValidCount("width", claim.dim, kMaxWidth);
  shape.hidden = ValidCount("hidden width", claim.hidden, kMaxHidden);
  shape.layers = ValidCount("layer count", claim.layers, kMaxLayers);
  shape.heads = ValidCount("head count", claim.heads, kMaxHeads);
  shape.kv_heads = ValidCount("KV head count", claim.kv_heads.value_or(claim.heads), kMaxHeads);
  shape.vocab = ValidCount("vocabulary size", claim.vocab, kMaxPieces);
  shape.context = ValidCount("context length", claim.context, kMaxContext);

  if (!claim.head_size) RequireDivisible("width", shape.dim, "head count", shape.heads);
  RequireDivisible("head count", shape.heads, "KV head count", shape.kv_heads);
  const int64_t head_size = claim.head_size.value_or(claim.dim / claim.heads);
  shape.head_size = ValidCount("head size", head_size, kMaxHeadSize);
  if (shape.head_size % 2 != 0) {
    Fail(Fault::kMalformed, "its head size, {}, is odd, but RoPE turns pairs; download it again",
         shape.head_size);
  }
  ValidCount("query width", claim.heads * head_size, kMaxWidth);
  return shape;
}

float ValidEpsilon(double epsilon) { return ValidConstant("RMSNorm epsilon", epsilon, 1e-30, 1); }
float ValidRopeBase(double base) { return ValidConstant("RoPE base", base, 1, 1e12); }
float ValidRopeFactor(double factor) { return ValidConstant("RoPE factor", factor, 1e-3, 1e6); }
float ValidScale(std::string_view name, double scale) {
  return ValidConstant(name, scale, 1e-6, 1e6);
}

size_t ValidLength(std::string_view name, int64_t length) {
  return length == 0 ? 0 : ValidCount(name, std::min(length, kMaxContext), kMaxContext);
}

void FitVocabulary(size_t rows, Vocabulary& vocabulary) {
  std::vector<Piece>& pieces = vocabulary.pieces;
  for (size_t id = rows; id < pieces.size(); ++id) {
    if (pieces[id].kind == PieceKind::kNormal || pieces[id].kind == PieceKind::kByte) {
      Fail(Fault::kMalformed, Setting::kTokenizer,
           "the tokenizer has {} tokens, but the model has {}", pieces.size(), rows);
    }
  }
  if (pieces.size() > rows) pieces.resize(rows);
  const auto is_dropped = [&](Token token) { return std::cmp_greater_equal(token, rows); };
  if (is_dropped(vocabulary.bos)) vocabulary.add_bos = false;
  for (Token* token : {&vocabulary.bos, &vocabulary.eos, &vocabulary.unknown}) {
    if (is_dropped(*token)) *token = kNoToken;
  }
  std::erase_if(vocabulary.other_ends, is_dropped);
}

void RefuseUnsupported(std::string_view feature) {
  Fail(Fault::kUnsupported,
       "it uses {}, which ullm cannot run; choose a model such as SmolLM2, Llama 3.2, Qwen 3 or "
       "Gemma 3",
       feature);
}

void RefuseSize(uint64_t expected, uint64_t found) {
  Fail(Fault::kMalformed, "it is {}: expected {} bytes, found {}; download it again",
       found < expected ? "cut short" : "longer than its header says", expected, found);
}

}  // namespace ullm
