#include "ullm/formats/huggingface/folder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/utf8.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/formats/vocabulary/read.h"
#include "ullm/tensor/type.h"

namespace ullm::huggingface {
namespace {

// Offsets count from `start`. This raises `end` to the tensor's, and has no data if that is too
// far.
StoredTensor ReadTensor(const std::string& name, const json::Value& fields, Bytes file,
                        size_t start, uint64_t& end) {
  const auto sizes = [&](std::string_view field) {
    const json::Value& array = json::Member(fields, field);
    std::vector<uint64_t> found;
    for (const json::Value& size : array) found.push_back(json::AsInteger(size).value_or(-1));
    const bool is_range = found.size() == 2 && found[0] <= found[1];
    if (!array.is_array() || (field != "shape" && !is_range) ||
        std::ranges::any_of(found, [](uint64_t size) { return size > INT64_MAX; })) {
      FailCorrupt("the tensor {} has an impossible {}, {}", Quote(name), field,
                  Quote(json::Dump(array)));
    }
    return found;
  };
  const std::string_view type = json::FindString(fields, "dtype").value_or("");
  const std::vector<uint64_t> offsets = sizes("data_offsets");
  if (type != "F32" && type != "F16" && type != "BF16") {
    Fail(
        Fault::kUnsupported,
        "the tensor {} has the type {}, which ullm cannot run; download the F32, F16 or BF16 model",
        Quote(name), Quote(type));
  }
  StoredTensor tensor = {name, sizes("shape"), FindType(type)->type, {}};
  end = std::max(end, start + offsets[1]);
  if (end > file.size()) return tensor;
  tensor.data =
      file.first(CheckedSize(start + offsets[1])).subspan(CheckedSize(start + offsets[0]));
  if (tensor.bytes() == tensor.data.size()) return tensor;
  FailCorrupt("the tensor {} has {} bytes, but its shape needs {}", Quote(name), tensor.data.size(),
              tensor.bytes());
}

// The name that a plain causal model gives a tensor. A multimodal model adds "language_model.", and
// one saved without its classifier drops "model.". Empty for a part of another network.
std::string UsualName(std::string_view name) {
  const size_t size = name.size();
  while (name.starts_with("model.") || name.starts_with("language_model.")) {
    name.remove_prefix(name.find('.') + 1);
  }
  const std::string_view part = name.substr(0, name.find('.'));
  if (part == "lm_head") return std::string(name);
  if (part == "vision_tower" || part == "multi_modal_projector") return {};
  const bool ours = name.size() < size || part == "layers" || part == "embed_tokens" ||
                    part == "norm" || part == "embedding_norm";
  return ours && !name.ends_with("rotary_emb.inv_freq") ? "model." + std::string(name) : "";
}

// Granite 4's input_linear is the gate above the up matrix.
void SplitSharedMlp(const Shape& shape, std::vector<StoredTensor>& tensors) {
  const TensorIndex index(tensors);
  std::erase_if(tensors, [](const StoredTensor& tensor) {
    return tensor.name.ends_with("put_linear.weight");
  });
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const auto add = [&](Role role, const StoredTensor& source, Bytes data) {
      const Matrix outline = OutlineOf(role, shape);
      tensors.push_back({NameOf({role, layer}, Naming::kHuggingFace),
                         {outline.rows, outline.columns},
                         source.type,
                         data});
    };
    const auto get = [&](std::string_view end, size_t rows, size_t columns) -> const StoredTensor& {
      const StoredTensor& tensor =
          index.Get(Format("model.layers.{}.shared_mlp.{}_linear.weight", layer, end));
      RequireShape(tensor, rows, columns);
      return tensor;
    };
    const StoredTensor& input = get("input", 2 * shape.hidden, shape.dim);
    const StoredTensor& output = get("output", shape.dim, shape.hidden);
    add(Role::kGate, input, input.data.first(input.data.size() / 2));
    add(Role::kUp, input, input.data.last(input.data.size() / 2));
    add(Role::kDown, output, output.data);
  }
}

// Points the matrices of config.checkpoint at `stored`. A stored classifier is always used, as in
// transformers; with `tie_equal`, one that the config ties is dropped if it equals the embedding.
void BindWeights(std::vector<StoredTensor> stored, bool tie_equal, Config& config) {
  Checkpoint& checkpoint = config.checkpoint;
  for (StoredTensor& tensor : stored) tensor.name = UsualName(tensor.name);
  std::erase_if(stored, [](const StoredTensor& tensor) { return tensor.name.empty(); });
  if (config.architecture->shared_mlp) SplitSharedMlp(checkpoint.shape, stored);

  const auto find = [&](Role role) {
    return std::ranges::find(stored, NameOf({role}, Naming::kHuggingFace), &StoredTensor::name);
  };
  const auto has = [&](Role role) { return find(role) != stored.end(); };
  const bool may_tie = config.tie_word_embeddings.value_or(!has(Role::kClassifier));
  if (may_tie && !has(Role::kEmbedding) && has(Role::kClassifier)) {
    find(Role::kClassifier)->name = NameOf({Role::kEmbedding}, Naming::kHuggingFace);
  }
  const bool tied = may_tie && !has(Role::kClassifier);

  const TensorIndex tensors(std::move(stored));
  const auto left_over =
      tensors.Bind(checkpoint, Naming::kHuggingFace, tied, config.architecture->tensors);
  if (!left_over.empty()) RefuseTensor(left_over.front());
  const Matrix& embedding = checkpoint.embedding;
  if (tie_equal && may_tie && !tied && embedding.type == checkpoint.classifier.type &&
      std::memcmp(embedding.data, checkpoint.classifier.data,
                  embedding.rows * RowBytes(embedding)) == 0) {
    checkpoint.classifier = embedding;
  }
}

constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kWeights = "model.safetensors";
constexpr std::string_view kIndex = "model.safetensors.index.json";
constexpr size_t kMaxShards = 1024;

// The other files that belong to a model.
constexpr auto kSmallFiles = std::to_array<std::string_view>(
    {kConfig, "generation_config.json", kIndex, "added_tokens.json", "tokenizer.json",
     "tokenizer.model", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
     "additional_chat_templates/tool_use.jinja", "README.md"});

// From the YAML that begins a model card. A licence of the model's own is "other", with a name.
std::string LicenseOf(const std::string& folder) {
  std::string card;
  try {
    card = CleanText(LoadFile(JoinPath(folder, "README.md")).bytes).text;
  } catch (const Error&) {
    return {};  // A model runs without its card.
  }
  card.resize(card.starts_with("---") ? std::min(card.find("\n---"), card.size()) : 0);
  for (const std::string_view key : {"\nlicense_name:", "\nlicense:"}) {
    const size_t found = card.find(key);
    if (found == std::string::npos) continue;
    // The value may be quoted, or the first item of a list.
    size_t start = card.find_first_not_of(" \t\"'[", found + key.size());
    if (start != std::string::npos && card[start] == '\n') {
      start = card.find_first_not_of("\n -\"'", start);
    }
    if (start == std::string::npos) continue;
    std::string name = card.substr(start, card.find_first_of("\n\"',]#", start) - start);
    name.erase(name.find_last_not_of(" \t") + 1);
    if (!name.empty() && name.find(':') == std::string::npos) return PrintableText(name);
  }
  return {};
}

std::vector<std::string> ChooseShards(const std::string& folder, const std::string& named) {
  const auto has = [&](std::string_view name) { return Exists(JoinPath(folder, name)); };
  if (named == kWeights || (named.empty() && has(kWeights))) return {std::string(kWeights)};
  if (has(kIndex)) {
    const std::string path = JoinPath(folder, kIndex);
    const json::Value index = ReadSettingsFile(path);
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

constexpr std::string_view kSnapshots = "snapshots";

// The one entry of `folder` that is `wanted`, or the folder itself if none is.
std::string OnlyEntry(const std::string& folder, std::string_view plural,
                      bool (*wanted)(const FolderEntry&)) {
  std::vector<std::string> names;
  for (const FolderEntry& entry : ListFolder(folder)) {
    if (wanted(entry)) names.push_back(entry.name);
  }
  if (names.size() <= 1) return names.empty() ? folder : JoinPath(folder, names.front());
  Fail(Fault::kIo, "{}: it has {} {} ({}); give the path of one", folder, names.size(), plural,
       Joined(names, ", ", PrintableText));
}

bool IsSnapshot(const std::string& folder) { return BaseName(FolderOf(folder)) == kSnapshots; }

// NAME for a snapshot, and otherwise the folder's own name. Empty if the path does not show it.
std::string ModelNameOfFolder(const std::string& folder) {
  const std::string repository = BaseName(FolderOf(FolderOf(folder)));
  if (IsSnapshot(folder) && repository.starts_with("models--")) {
    return repository.substr(repository.rfind("--") + 2);
  }
  const std::string name = BaseName(folder);
  return name == "." || name == ".." ? "" : name;
}

}  // namespace

// A 64-bit length, whose upper half is zero in any real file, and then a JSON object.
bool LooksLikeSafetensors(Bytes file) {
  using std::string_view_literals::operator""sv;
  return file.size() > sizeof(uint64_t) && AsText(file).substr(4).starts_with("\0\0\0\0{"sv);
}

std::vector<StoredTensor> ReadSafetensors(Bytes file) {
  if (!LooksLikeSafetensors(file)) RefuseWrongFile(file);
  Reader reader(file, ByteOrder::kLittle);
  const json::Value header = json::Parse(reader.Take(reader.Read<uint64_t>()));
  if (!header.is_object()) {
    FailCorrupt("its header is not a list of tensors");
  }
  std::vector<StoredTensor> tensors;
  uint64_t end = 0;
  for (const auto& [name, fields] : header.get_ref<const json::Value::object_t&>()) {
    if (name != "__metadata__") {
      tensors.push_back(ReadTensor(name, fields, file, reader.offset(), end));
    }
  }
  if (end > file.size()) RefuseSize(end, file.size());
  return tensors;
}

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
  const json::Value config_file = ReadSettingsFile(config_path);
  Config config = InFile(config_path, [&] { return ReadConfig(config_file); });
  Checkpoint& checkpoint = config.checkpoint;
  checkpoint.format = "safetensors";
  checkpoint.name = ModelNameOfFolder(folder);
  checkpoint.license = LicenseOf(folder);

  std::vector<StoredTensor> tensors;
  for (const std::string& name : ChooseShards(folder, weights)) {
    const std::string& path = checkpoint.files.emplace_back(JoinPath(folder, name));
    const Bytes shard = checkpoint.owners.emplace_back(LoadFile(path, options.access)).bytes;
    std::ranges::move(InModelFile(path, shard, [&] { return ReadSafetensors(shard); }),
                      std::back_inserter(tensors));
  }
  InFile(checkpoint.files.size() == 1 ? checkpoint.files.front() : folder,
         [&] { BindWeights(std::move(tensors), options.tie_equal_classifier, config); });
  for (const std::string_view name : kSmallFiles) {
    checkpoint.files.push_back(JoinPath(folder, name));
  }
  if (options.tokenizer_path.empty() && HasVocabulary(folder)) {
    checkpoint.vocabulary = ReadFolderVocabulary(folder);
    InFile(folder, [&] { FitVocabulary(checkpoint.shape.vocab, checkpoint.vocabulary); });
  }
  return std::move(checkpoint);
}

std::vector<std::string> ShardNames(const json::Value& index) {
  const json::Value& map = json::Member(index, "weight_map");
  if (!map.is_object() || map.empty()) {
    FailCorrupt("it has no weight_map");
  }
  std::vector<std::string> names;
  for (const json::Value& shard : map) {
    const auto* name = shard.get_ptr<const std::string*>();
    if (name == nullptr || !IsPlainName(*name)) {
      FailCorrupt("the shard {} is not a file in the model's folder",
                  Quote(name == nullptr ? json::Dump(shard) : *name));
    }
    names.push_back(*name);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  RequireAtMost("shards", names.size(), kMaxShards);
  return names;
}

std::string ResolveCacheFolder(const std::string& folder) {
  std::string path = folder;
  const auto has = [&](std::string_view name) { return Exists(JoinPath(path, name)); };
  if (has("config.json")) return path;
  if (has(kSnapshots)) path = JoinPath(path, kSnapshots);
  if (BaseName(path) == kSnapshots) {
    path = OnlyEntry(path, kSnapshots, [](const FolderEntry& entry) {
      return entry.status.kind == platform::FileKind::kFolder;
    });
  }
  if (!IsSnapshot(path) || has("config.json")) return path;
  return OnlyEntry(path, "GGUF files", [](const FolderEntry& entry) {
    return entry.name.ends_with(".gguf") && !entry.name.starts_with("mmproj") &&
           gguf::PartPaths(entry.name).front() == entry.name;
  });
}

}  // namespace ullm::huggingface
