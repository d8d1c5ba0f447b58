#include "ullm/formats/gguf/read.h"

#include <algorithm>
#include <array>

#include "ullm/base/error.h"
#include "ullm/formats/checks/validate.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/keys.h"
#include "ullm/formats/gguf/vocabulary.h"
#include "ullm/formats/tensors.h"

namespace ullm::gguf {
namespace {

void RefuseOtherModels(const Container& file) {
  if (const int64_t parts = file.FindInteger(key::kSplitCount).value_or(1); parts > 1) {
    Fail(Fault::kUnsupported,
         "it is one of {} parts of a split GGUF; join them with llama-gguf-split --merge", parts);
  }
  const auto architecture = Required(file.FindString(key::kArchitecture), key::kArchitecture);
  if (architecture != "llama")
    RefuseUnsupported(Format("the architecture {}", Quote(architecture)));
  if (file.FindInteger(key::kExperts).value_or(0) != 0) RefuseUnsupported("a mixture of experts");
  if (!file.FindBoolean(key::kCausal).value_or(true))
    RefuseUnsupported("attention that is not causal");
  if (file.tensor_count() == 0) {
    Fail(
        Fault::kMalformed,
        "it has no tensors, only a vocabulary at most; give a model, or use it with ullm tokenize");
  }
}

int64_t RowsOf(const StoredTensor& tensor) {
  const size_t rank = tensor.extents.size();
  return rank < 2 ? 1 : static_cast<int64_t>(tensor.extents[rank - 2]);
}

Shape ReadShape(const Container& file, const TensorIndex& tensors) {
  const auto count = [&](std::string_view key) { return Required(file.FindInteger(key), key); };
  const Shape shape = ValidShape({
      .dim = count(key::kDim),
      .hidden = count(key::kHidden),
      .layers = count(key::kLayers),
      .heads = count(key::kHeads),
      .kv_heads = file.FindInteger(key::kKvHeads),
      .head_size = file.FindInteger(key::kKeySize),
      .vocab = file.FindInteger(key::kVocab)
                   .value_or(RowsOf(tensors.Get(NameOf({Role::kEmbedding}, Naming::kGguf)))),
      .context = count(key::kContext),
  });
  const auto head_size = static_cast<int64_t>(shape.head_size);
  if (const int64_t size = file.FindInteger(key::kValueSize).value_or(head_size);
      size != head_size) {
    RefuseUnsupported(Format("a value_length of {} beside keys of {}", size, head_size));
  }
  if (const int64_t size = file.FindInteger(key::kRopeSize).value_or(head_size);
      size != head_size) {
    RefuseUnsupported(Format("partial rotation (RoPE over {} of a head's {})", size, head_size));
  }
  RefuseSlidingWindow(file.FindInteger(key::kWindow), shape);
  return shape;
}

float ReadLinearFactor(const Container& file) {
  const std::string_view scaling = file.FindString(key::kRopeScaling).value_or("linear");
  if (scaling == "none") return 1;
  if (scaling != "linear") RefuseUnsupported(Format("the RoPE scaling {}", Quote(scaling)));
  const double factor =
      file.FindNumber(key::kRopeFactor).value_or(file.FindNumber(key::kRopeOldFactor).value_or(0));
  return factor == 0 ? 1 : ValidRopeFactor(factor);  // To llama.cpp, 0 means none.
}

Rope ReadRope(const Container& file, const TensorIndex& tensors, const Shape& shape) {
  Rope rope;
  rope.base = ValidRopeBase(file.FindNumber(key::kRopeBase).value_or(rope.base));
  rope.linear_factor = ReadLinearFactor(file);
  if (file.FindNumber(key::kRopeMagnitude).value_or(1) != 1)
    RefuseUnsupported("a RoPE attn_factor");
  if (const StoredTensor* tensor = tensors.Find(kRopeDivisorsTensor)) {
    rope.divisors.resize(shape.head_size / 2);
    const Matrix outline = {.rows = 1, .columns = rope.divisors.size()};
    DecodeRow(ViewOf(*tensor, outline, file.order()), 0, rope.divisors);
    for (const float divisor : rope.divisors) ValidRopeFactor(divisor);
  }
  return rope;
}

// Whether a tensor that has no slot would change the logits in llama.cpp. Others are harmless.
bool TakesPart(std::string_view name) {
  if (name == kRopeDivisorsTensor || name.ends_with(".attn_rot_embd")) return false;
  constexpr std::array<std::string_view, 4> kPrefixes = {"blk.", "token_embd", "output", "rope_"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool HasMagic(Bytes file) { return AsText(file).starts_with(kMagic); }

Checkpoint ReadCheckpoint(const Blob& file, bool with_vocabulary) {
  const Container container(file.bytes);
  RefuseOtherModels(container);
  const TensorIndex tensors(container.ReadTensors());

  Checkpoint checkpoint;
  checkpoint.format = Format("GGUF v{}", container.version());
  checkpoint.name = container.FindString(key::kName).value_or("");
  checkpoint.order = container.order();
  checkpoint.shape = ReadShape(container, tensors);
  checkpoint.rope = ReadRope(container, tensors, checkpoint.shape);
  checkpoint.norm_epsilon =
      ValidEpsilon(Required(container.FindNumber(key::kEpsilon), key::kEpsilon));
  checkpoint.gguf = {file.bytes};
  checkpoint.owners = {file};

  const bool tied = tensors.Find(NameOf({Role::kClassifier}, Naming::kGguf)) == nullptr;
  for (const std::string_view name : tensors.Bind(checkpoint, Naming::kGguf, tied)) {
    if (TakesPart(name)) RefuseTensor(name);
  }
  if (with_vocabulary && HasVocabulary(container)) {
    checkpoint.vocabulary = ReadVocabulary(container, file.owner);
    RefuseSurplusPieces(checkpoint.vocabulary, checkpoint.shape);
  }
  return checkpoint;
}

Vocabulary ReadVocabulary(const Blob& file) {
  const Container container(file.bytes);
  if (!HasVocabulary(container)) {
    Fail(Fault::kMalformed, "it has no vocabulary; give the model's tokenizer file instead");
  }
  return ReadVocabulary(container, file.owner);
}

}  // namespace ullm::gguf
