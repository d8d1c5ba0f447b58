#include "ullm/formats/huggingface/folder.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/formats/checks/unfinished.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/huggingface/config.h"
#include "ullm/formats/huggingface/safetensors.h"
#include "ullm/formats/huggingface/weights.h"
#include "ullm/text/utf8.h"

namespace ullm::huggingface {
namespace {

constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kGenerationConfig = "generation_config.json";
constexpr std::string_view kWeights = "model.safetensors";
constexpr std::string_view kIndex = "model.safetensors.index.json";
constexpr size_t kMaxShards = 1024;

// The other files that belong to a model.
constexpr std::array<std::string_view, 9> kSmallFiles = {kConfig,
                                                         kGenerationConfig,
                                                         kIndex,
                                                         "added_tokens.json",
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
    const json::Value index = json::ReadFile(path);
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

// A shard's name must stay inside the folder, and be safe to print.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name != ".." && name.find_first_of("/\n\t") == std::string_view::npos &&
         PrintableText(name) == name;
}

std::vector<StoredTensor> ReadShard(Bytes shard) {
  if (!LooksLikeSafetensors(shard)) RefuseWrongFile(shard);
  return ReadSafetensors(shard);
}

}  // namespace

bool StandsForFolder(std::string_view name) { return name == kConfig || name == kIndex; }

Checkpoint ReadFolder(const std::string& folder, const std::string& weights,
                      const LoadOptions& options) {
  const std::string config_path = JoinPath(folder, kConfig);
  if (!Exists(config_path)) {
    if (weights.empty()) {
      Fail(Fault::kIo, "{}: it is a folder with no {}; give a model file, or a Hugging Face folder",
           folder, kConfig);
    }
    Fail(Fault::kIo, "{}: it needs the model's {} beside it; download that too",
         JoinPath(folder, weights), kConfig);
  }
  const json::Value config_file = json::ReadFile(config_path);
  Config config = InFile(config_path, [&] { return ReadConfig(config_file); });
  Checkpoint& checkpoint = config.checkpoint;
  checkpoint.format = "safetensors";

  std::vector<StoredTensor> tensors;
  for (const std::string& name : ChooseShards(folder, weights)) {
    const std::string& path = checkpoint.files.emplace_back(JoinPath(folder, name));
    const Bytes shard = checkpoint.owners.emplace_back(LoadFile(path, options.access)).bytes;
    std::ranges::move(InModelFile(path, shard, [&] { return ReadShard(shard); }),
                      std::back_inserter(tensors));
  }
  InFile(checkpoint.files.size() == 1 ? checkpoint.files.front() : folder,
         [&] { BindWeights(std::move(tensors), options.tie_equal_classifier, config); });
  for (const std::string_view name : kSmallFiles) {
    checkpoint.files.push_back(JoinPath(folder, name));
  }
  return std::move(checkpoint);
}

std::vector<std::string> ShardNames(const json::Value& index) {
  const json::Value& map = json::Member(index, "weight_map");
  if (!map.is_object() || map.empty()) {
    Fail(Fault::kMalformed, "it has no weight_map; download it again");
  }
  std::vector<std::string> names;
  for (const json::Value& shard : map) {
    const auto* name = shard.get_ptr<const std::string*>();
    if (name == nullptr || !IsPlainName(*name)) {
      Fail(Fault::kMalformed, "the shard {} is not a file in the model's folder; download it again",
           Quote(name == nullptr ? json::Dump(shard) : *name));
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
  const auto read = [&](std::string_view name) {
    const std::string path = JoinPath(folder, name);
    return Exists(path) ? json::ReadFile(path) : json::Value();
  };
  AddSpecialTokens(read(kConfig), read(kGenerationConfig), vocabulary);
}

}  // namespace ullm::huggingface
