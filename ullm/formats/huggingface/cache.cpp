#include "ullm/formats/huggingface/cache.h"

#include <string_view>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/formats/gguf/split.h"
#include "ullm/text/utf8.h"

namespace ullm::huggingface {
namespace {

constexpr std::string_view kSnapshots = "snapshots";

// The one entry of `folder` that is `wanted`, or the folder itself if none is.
std::string OnlyEntry(const std::string& folder, std::string_view plural,
                      bool (*wanted)(const FolderEntry&)) {
  std::vector<std::string> names;
  for (const FolderEntry& entry : ListFolder(folder)) {
    if (wanted(entry)) names.push_back(entry.name);
  }
  if (names.size() <= 1) return names.empty() ? folder : JoinPath(folder, names.front());
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + PrintableText(name);
  Fail(Fault::kIo, "{}: it has {} {} ({}); give the path of one", folder, names.size(), plural,
       list);
}

bool IsSnapshot(const std::string& folder) { return BaseName(FolderOf(folder)) == kSnapshots; }

}  // namespace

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

std::string ModelNameOfFolder(const std::string& folder) {
  const std::string repository = BaseName(FolderOf(FolderOf(folder)));
  if (IsSnapshot(folder) && repository.starts_with("models--")) {
    return repository.substr(repository.rfind("--") + 2);
  }
  const std::string name = BaseName(folder);
  return name == "." || name == ".." ? "" : name;
}

}  // namespace ullm::huggingface
