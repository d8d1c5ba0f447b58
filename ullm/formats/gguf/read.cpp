#include "ullm/formats/gguf/read.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/formats/checks/validate.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/keys.h"
#include "ullm/formats/gguf/settings.h"
#include "ullm/formats/gguf/vocabulary.h"
#include "ullm/formats/tensors.h"

namespace ullm::gguf {
namespace {

// A file that llama-gguf-split has merged has a count of 0.
int64_t PartCountOf(const Container& file) {
  return std::max<int64_t>(file.FindInteger(key::kSplitCount).value_or(1), 1);
}

std::vector<StoredTensor> ReadAllTensors(const Container& first,
                                         std::span<const Blob> later_parts) {
  std::vector<StoredTensor> tensors = first.ReadTensors();
  for (const Blob& part : later_parts) {
    std::ranges::move(Container(part.bytes).ReadTensors(), std::back_inserter(tensors));
  }
  if (tensors.empty()) {
    Fail(Fault::kMalformed, "it has no tensors, only a vocabulary at most; give a model");
  }
  return tensors;
}

// Whether a tensor that has no slot would change the logits in llama.cpp. Others are harmless.
bool AffectsLogits(std::string_view name) {
  if (name == kRopeDivisorsTensor || name.ends_with(".attn_rot_embd")) return false;
  constexpr std::array<std::string_view, 4> kPrefixes = {"blk.", "token_embd", "output", "rope_"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool HasMagic(Bytes file) { return AsText(file).starts_with(kMagic); }

int64_t PartCount(Bytes file) { return PartCountOf(Container(file)); }

Checkpoint ReadCheckpoint(const Blob& file, bool with_vocabulary,
                          std::span<const Blob> later_parts) {
  const Container container(file.bytes);
  if (const int64_t parts = PartCountOf(container);
      std::cmp_not_equal(parts, later_parts.size() + 1)) {
    Fail(Fault::kMalformed,
         "it is one of {} parts of a split GGUF; keep them in one folder, with their names as "
         "downloaded, from NAME-00001-of-{:05}.gguf on",
         parts, parts);
  }
  const Architecture& architecture = ReadArchitecture(container);
  const TensorIndex tensors(ReadAllTensors(container, later_parts));

  Checkpoint checkpoint = ReadSettings(container, architecture, tensors);
  checkpoint.format = Format("GGUF v{}", container.version());
  checkpoint.order = container.order();
  checkpoint.owners = {file};
  checkpoint.owners.insert(checkpoint.owners.end(), later_parts.begin(), later_parts.end());
  for (const Blob& part : checkpoint.owners) checkpoint.gguf.push_back(part.bytes);

  const bool tied = tensors.Find(NameOf({Role::kClassifier}, Naming::kGguf)) == nullptr;
  for (const std::string_view name :
       tensors.Bind(checkpoint, Naming::kGguf, tied, architecture.tensors)) {
    if (AffectsLogits(name)) RefuseTensor(name);
  }
  if (with_vocabulary && HasVocabulary(container)) {
    checkpoint.vocabulary = ReadVocabulary(container, file.owner);
    FitVocabulary(checkpoint.shape.vocab, checkpoint.vocabulary);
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
