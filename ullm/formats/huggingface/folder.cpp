#include "ullm/formats/huggingface/folder.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/huggingface/config.h"
#include "ullm/formats/huggingface/safetensors.h"
#include "ullm/formats/tensors.h"
#include "ullm/text/utf8.h"

namespace ullm::huggingface {
namespace {

constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kGenerationConfig = "generation_config.json";
constexpr std::string_view kWeights = "model.safetensors";
constexpr std::string_view kIndex = "model.safetensors.index.json";
constexpr size_t kMaxShards = 1024;

// With the shards, all that makes up a model.
constexpr std::array<std::string_view, 8> kSmallFiles = {kConfig,
                                                         kGenerationConfig,
                                                         kIndex,
                                                         "tokenizer.json",
                                                         "tokenizer.model",
                                                         "tokenizer_config.json",
                                                         "special_tokens_map.json",
                                                         "chat_template.jinja"};

std::vector<std::string> ChooseShards(const std::string& folder, const std::string& named) {
  const auto has = [&](std::string_view name) { return Exists(JoinPath(folder, name)); };
  if (named == kWeights || (named.empty() && has(kWeights))) return {std::string(kWeights)};
  if (has(kIndex)) {
    const std::string path = JoinPath(folder, kIndex);
    const Json index = ReadJsonFile(path);
    std::vector<std::string> names = InFile(path, [&] { return ShardNames(index); });
    if (named.empty() || std::ranges::binary_search(names, named)) return names;
  }
  if (!named.empty()) return {named};
  if (has("pytorch_model.bin") || has("pytorch_model.bin.index.json")) {
    Fail(Fault::kUnsupported,
         "{}: its weights are a PyTorch pickle (pytorch_model.bin); download {}, or a GGUF", folder,
         kWeights);
  }
  Fail(Fault::kIo, "{}: it has neither {} nor {}; download the weights into it", folder, kWeights,
       kIndex);
}

// It will be opened, and may be shown in an error.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name != ".." && name.find_first_of("/\n\t") == std::string_view::npos &&
         Utf8Stream().Push(name) == name;
}

void AddShard(const Blob& shard, Checkpoint& checkpoint, std::vector<StoredTensor>& tensors) {
  if (!LooksLikeSafetensors(shard.bytes)) RefuseWrongFile(shard.bytes);
  std::ranges::move(ReadSafetensors(shard.bytes), std::back_inserter(tensors));
  checkpoint.owners.push_back(shard);
}

void BindWeights(std::vector<StoredTensor> stored, const Json& config, Checkpoint& checkpoint) {
  const TensorIndex tensors(std::move(stored));
  const std::string classifier = NameOf({Role::kClassifier}, Naming::kHuggingFace);
  const bool tied =
      config.FindBoolean("tie_word_embeddings").value_or(tensors.Find(classifier) == nullptr);
  checkpoint.format = "safetensors";
  for (const std::string_view name : tensors.Bind(checkpoint, Naming::kHuggingFace, tied)) {
    const bool redundant = name == classifier || name.ends_with(".rotary_emb.inv_freq");
    if (!redundant && (name.starts_with("model.") || name.starts_with("lm_head."))) {
      RefuseTensor(name);
    }
  }
}

}  // namespace

bool StandsForFolder(std::string_view name) { return name == kConfig || name == kIndex; }

Checkpoint ReadFolder(const std::string& folder, const std::string& weights, Access access) {
  const std::string config_path = JoinPath(folder, kConfig);
  if (!Exists(config_path)) {
    if (weights.empty()) {
      Fail(Fault::kIo, "{}: it is a folder with no {}; give a model file, or a Hugging Face folder",
           folder, kConfig);
    }
    Fail(Fault::kIo, "{}: it needs the model's {} beside it; download that too",
         JoinPath(folder, weights), kConfig);
  }
  const Json config = ReadJsonFile(config_path);
  Checkpoint checkpoint = InFile(config_path, [&] { return ReadConfig(config); });

  std::vector<StoredTensor> tensors;
  for (const std::string& name : ChooseShards(folder, weights)) {
    const std::string& path = checkpoint.files.emplace_back(JoinPath(folder, name));
    const Blob shard = LoadFile(path, access);
    InFile(path, [&] { AddShard(shard, checkpoint, tensors); });
  }
  InFile(checkpoint.files.size() == 1 ? checkpoint.files.front() : folder,
         [&] { BindWeights(std::move(tensors), config, checkpoint); });
  for (const std::string_view name : kSmallFiles)
    checkpoint.files.push_back(JoinPath(folder, name));
  return checkpoint;
}

Checkpoint ReadCheckpoint(const Json& config, std::span<const Blob> shards) {
  Checkpoint checkpoint = ReadConfig(config);
  std::vector<StoredTensor> tensors;
  for (const Blob& shard : shards) AddShard(shard, checkpoint, tensors);
  BindWeights(std::move(tensors), config, checkpoint);
  return checkpoint;
}

std::vector<std::string> ShardNames(const Json& index) {
  const Json::Object* map = index["weight_map"].object();
  if (map == nullptr || map->empty()) {
    Fail(Fault::kMalformed, "it has no weight_map; download it again");
  }
  std::vector<std::string> names;
  for (const auto& [tensor, shard] : *map) {
    const std::string* name = shard.string();
    if (name == nullptr || !IsPlainName(*name)) {
      Fail(Fault::kMalformed, "the shard {} is not a file in the model's folder; download it again",
           Quote(name == nullptr ? shard.Dump() : *name));
    }
    names.push_back(*name);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.size() > kMaxShards) {
    Fail(Fault::kUnsupported, "it lists {} shards, over the limit of {}; save the model in fewer",
         names.size(), kMaxShards);
  }
  return names;
}

void AddFolderTokens(const std::string& folder, Vocabulary& vocabulary) {
  for (const std::string_view name : {kConfig, kGenerationConfig}) {
    const std::string path = JoinPath(folder, name);
    if (Exists(path)) AddSpecialTokens(ReadJsonFile(path), vocabulary);
  }
}

}  // namespace ullm::huggingface
