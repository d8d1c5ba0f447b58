#include "tools/ullm/commands/chat/history.h"

#include <algorithm>

#include "ullm/base/error.h"
#include "ullm/base/file.h"

namespace ullm::cli {
namespace {

constexpr size_t kMaxTranscripts = 100;
constexpr uint64_t kMaxTranscriptBytes = 50'000'000;
constexpr uint64_t kMaxOtherCacheBytes = 250'000'000;
constexpr double kTemporaryLifeSeconds = 3600;

// After this header, one line for each entry, with CR in place of its newlines.
constexpr std::string_view kTypedLinesName = "typed-lines";
constexpr std::string_view kTypedLinesHeader = "ullm typed lines, version 1\n";
constexpr size_t kMaxTypedBytes = 64'000;

std::vector<FolderEntry> NewestFirst(const std::string& folder) {
  if (!IsFolder(folder)) return {};
  std::vector<FolderEntry> entries = ListFolder(folder);
  // HFS+ keeps whole seconds, so names, which hold the time of creation, break ties.
  std::ranges::sort(entries, [](const FolderEntry& a, const FolderEntry& b) {
    return a.status.modified != b.status.modified ? a.status.modified > b.status.modified
                                                  : a.name > b.name;
  });
  return entries;
}

// The entries of the file, without its header. One of another version counts as empty.
std::string ReadTypedLines(const std::string& path) {
  if (!Exists(path)) return "";
  const Blob file = LoadFile(path, Access::kRead);
  const std::string_view text = AsText(file.bytes);
  return std::string(text.starts_with(kTypedLinesHeader) ? text.substr(kTypedLinesHeader.size())
                                                         : "");
}

}  // namespace

// A model is known by its file's name and size, which stay the same when it is moved.
std::optional<History> History::Of(const Checkpoint& model) {
  const auto state = platform::StateFolder();
  if (!state) return std::nullopt;
  uint64_t size = 0;
  for (const Blob& file : model.owners) size = std::max<uint64_t>(size, file.bytes.size());
  constexpr size_t kMaxNameBytes = 100;
  std::string name = BaseName(model.path).substr(0, kMaxNameBytes);
  std::ranges::replace_if(
      name, [](unsigned char byte) { return byte <= ' ' || byte >= 0x7f; }, '_');
  return History(JoinPath(*state, "ullm"), Format("{}-{}", name, size));
}

std::optional<std::string> History::LatestTranscript() const {
  for (const FolderEntry& entry : NewestFirst(folder_)) {
    if (entry.name.starts_with(model_ + '-') && entry.name.ends_with(".json")) {
      return JoinPath(folder_, entry.name);
    }
  }
  return std::nullopt;
}

std::string History::NewTranscript() const {
  CreateFolders(folder_);
  Prune();
  for (uint64_t time = platform::UnixSeconds();; ++time) {
    std::string path =
        JoinPath(folder_, Format("{}-{}-{}.json", model_, time, platform::ProcessId()));
    if (!Exists(path)) return path;
  }
}

std::string History::CachePath() const { return JoinPath(folder_, model_ + ".cache"); }

void History::Prune() const {
  size_t transcripts = 0;
  uint64_t transcript_bytes = 0;
  uint64_t cache_bytes = 0;
  for (const auto& [name, status] : NewestFirst(folder_)) {
    const std::string path = JoinPath(folder_, name);
    bool is_surplus = false;
    if (name.ends_with(".json")) {
      transcript_bytes += status.size;
      is_surplus = ++transcripts >= kMaxTranscripts || transcript_bytes > kMaxTranscriptBytes;
    } else if (name.ends_with(".cache") && path != CachePath()) {
      cache_bytes += status.size;
      is_surplus = cache_bytes > kMaxOtherCacheBytes;
    } else if (name.ends_with(".part")) {  // Left by a process that was killed while saving.
      is_surplus =
          status.modified + kTemporaryLifeSeconds < static_cast<double>(platform::UnixSeconds());
    }
    if (is_surplus) platform::Remove(path);
  }
}

std::vector<std::string> History::TypedLines() const {
  std::vector<std::string> lines(1);
  for (const char c : ReadTypedLines(JoinPath(folder_, kTypedLinesName))) {
    if (c == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += c == '\r' ? '\n' : c;
    }
  }
  lines.pop_back();
  return lines;
}

// The file is read again each time, because other chats add to it too.
void History::SaveTypedLine(const std::string& line) const {
  if (line.size() > kMaxTypedBytes / 16) return;
  const std::string path = JoinPath(folder_, kTypedLinesName);
  std::string text = ReadTypedLines(path);
  for (const char c : line) text += c == '\n' ? '\r' : c;
  text += '\n';
  if (text.size() > kMaxTypedBytes) {
    text.erase(0, text.find('\n', text.size() - kMaxTypedBytes) + 1);
  }

  CreateFolders(folder_);
  OutputFile file(path, platform::Permissions::kOwnerOnly);
  file.Write(AsBytes(text.insert(0, kTypedLinesHeader)));
  file.Commit();
}

}  // namespace ullm::cli
