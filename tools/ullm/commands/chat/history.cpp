// What a chat keeps on disk.
#include <algorithm>

#include "tools/console/console.h"
#include "tools/ullm/commands/chat/chat.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/model/kv_cache.h"

namespace ullm::cli {
namespace {

constexpr uint64_t kMaxOtherCacheBytes = 250'000'000;
constexpr double kTemporaryLifeSeconds = 3600;
constexpr double kLongestWaitSeconds = 5;  // For another chat to finish saving.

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

// A file that cannot be read is not ours.
bool IsPromptCache(const std::string& path) try {
  return AsText(LoadFile(path).bytes).starts_with(kCacheMagic);
} catch (const Error&) {
  return false;
}

// Whether it is what a process leaves if it is killed while saving: NAME.json.PID.part, or the
// like.
bool IsTemporary(std::string_view name) {
  if (!name.ends_with(".part")) return false;
  name = name.substr(0, name.rfind('.'));
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.ends_with(".json.") || name.ends_with(".cache.") ||
         name == Format("{}.", kTypedLinesName);
}

}  // namespace

std::optional<History> History::Of(const Engine& engine) {
  const auto state = platform::StateFolder();
  if (!state) return std::nullopt;
  return History(JoinPath(*state, "ullm"), engine);
}

std::string History::FileName() const {
  constexpr size_t kMaxNameBytes = 100;
  std::string name = BaseName(engine_->model().checkpoint().path).substr(0, kMaxNameBytes);
  std::ranges::replace_if(
      name, [](unsigned char byte) { return byte <= ' ' || byte >= 0x7f; }, '_');
  return name;
}

std::string History::SizedName() const {
  size_t size = 0;
  for (const Blob& file : engine_->model().checkpoint().owners) {
    size = std::max(size, file.bytes.size());
  }
  return Format("{}-{}", FileName(), size);
}

// Names from version 1.0 have no fingerprint. They are taken until the model has one of its own.
std::optional<std::string> History::LatestTranscript() const {
  const std::vector<FolderEntry> entries = NewestFirst(folder_);
  for (const std::string& start : {OwnName(), SizedName()}) {
    for (const FolderEntry& entry : entries) {
      if (entry.name.starts_with(start + '-') && entry.name.ends_with(".json")) {
        return JoinPath(folder_, entry.name);
      }
    }
  }
  return std::nullopt;
}

std::string History::NewTranscript() const {
  CreateFolders(folder_);
  PruneCaches();
  for (uint64_t time = platform::UnixSeconds();; ++time) {
    std::string path =
        JoinPath(folder_, Format("{}-{}-{}.json", OwnName(), time, platform::ProcessId()));
    if (!Exists(path)) return path;
  }
}

// Two models of one name and size take turns to rebuild it, which loses only time.
std::string History::CachePath() const { return JoinPath(folder_, SizedName() + ".cache"); }

void History::PruneCaches() const {
  uint64_t bytes = 0;
  for (const auto& [name, status] : NewestFirst(folder_)) {
    if (status.kind != platform::FileKind::kRegular) continue;
    const std::string path = JoinPath(folder_, name);
    const double age = static_cast<double>(platform::UnixSeconds()) - status.modified;
    if (name.ends_with(".cache") && path != CachePath() && IsPromptCache(path)) {
      bytes += status.size;
      if (bytes > kMaxOtherCacheBytes) platform::Remove(path);
    } else if (IsTemporary(name) && age > kTemporaryLifeSeconds) {
      platform::Remove(path);
    }
  }
}

// A file of another version counts as empty.
std::vector<std::string> History::TypedLines() const {
  const std::string path = JoinPath(folder_, kTypedLinesName);
  const Blob file = Exists(path) ? LoadFile(path, Access::kRead) : Blob();
  if (!AsText(file.bytes).starts_with(kTypedLinesHeader)) return {};
  std::vector<std::string> lines;
  std::string_view rest = AsText(file.bytes).substr(kTypedLinesHeader.size());
  for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
       rest.remove_prefix(end + 1)) {
    std::ranges::replace(lines.emplace_back(rest.substr(0, end)), '\r', '\n');
  }
  return lines;
}

// The file is read again each time, because other chats add to it too.
void History::SaveTypedLine(const std::string& line) const {
  if (line.size() > kMaxTypedBytes / 16) return;
  std::vector<std::string> lines = TypedLines();
  lines.push_back(line);
  WriteTypedLines(lines);
}

void History::ForgetTypedLines(const Message& message) const {
  std::vector<std::string> lines = TypedLines();
  if (std::erase(lines, message.content.substr(
                            std::min(message.document_bytes, message.content.size()))) > 0) {
    WriteTypedLines(lines);
  }
}

void History::WriteTypedLines(std::span<const std::string> lines) const {
  std::string text;
  for (const std::string& line : lines) {
    for (const char c : line) text += c == '\n' ? '\r' : c;
    text += '\n';
  }
  if (text.size() > kMaxTypedBytes) {
    text.erase(0, text.find('\n', text.size() - kMaxTypedBytes) + 1);
  }

  CreateFolders(folder_);
  OutputFile file(JoinPath(folder_, kTypedLinesName), platform::Permissions::kOwnerOnly);
  file.Write(AsBytes(text.insert(0, kTypedLinesHeader)));
  file.Commit();
}

Transcript Autosave::Resume(const std::string& path) {
  path_ = path;
  status_ = platform::Status(path);
  if (status_ && (status_->size > 0 || status_->kind == platform::FileKind::kFolder)) {
    saved_ = LoadTranscript(path);
  }
  return saved_;
}

void Autosave::Save(const Transcript& transcript) {
  if (transcript == saved_) return;
  if (path_.empty() && CountTurns(transcript.messages) == 0) return;
  try {
    Write(transcript);
    has_failed_ = false;
  } catch (const Error& error) {
    if (!history_) throw;
    if (!std::exchange(has_failed_, true)) {
      PrintNotice(Format("this conversation is not being saved; use /save FILE. {}", error.what()));
    }
  }
}

void Autosave::StartNewConversation() {
  if (CountTurns(saved_.messages) == 0) return;
  path_.clear();
  saved_ = {};
}

void Autosave::Write(const Transcript& transcript) {
  if (path_.empty()) ChooseNewPath(Format("{} keeps the earlier conversation", name_));
  // Two chats may have resumed one file, and the second to save must not erase the first one's
  // turns. The folder is locked, because a save replaces the file.
  const UniqueHandle folder(InFile(path_, [&] { return OpenFile(FolderOf(path_)); }));
  const double deadline = platform::MonotonicSeconds() + kLongestWaitSeconds;
  while (!platform::TryLock(folder.get()) && platform::MonotonicSeconds() < deadline) {
  }
  if (Exists(path_) && !IsUnchanged(path_, status_)) {
    ChooseNewPath(Format("another program changed {}", path_));
  }
  SaveTranscript(path_, transcript);
  status_ = platform::Status(path_);
  saved_ = transcript;
}

void Autosave::ChooseNewPath(std::string_view reason) {
  if (history_) {
    path_ = history_->NewTranscript();
    return;
  }
  for (int number = platform::ProcessId(); path_.empty() || Exists(path_); ++number) {
    path_ = Format("{}.{}.json", name_, number);
  }
  PrintNotice(Format("{}, so this chat is saved in {}", reason, path_));
}

}  // namespace ullm::cli
