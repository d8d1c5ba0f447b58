// A conversation's rules, and its JSON.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/chat/request.h"

namespace ullm {
namespace {

size_t CountIn(const json::Value& entry, const char* key) {
  return static_cast<size_t>(
      std::clamp<int64_t>(json::AsInteger(json::Member(entry, key)).value_or(0), 0, INT32_MAX));
}

void ReadMessage(json::Value& entry, Transcript& transcript) {
  if (!json::Member(entry, "role").is_string() || !json::Member(entry, "content").is_string()) {
    Fail(Fault::kMalformed, R"(message {} needs a "role" and a "content" that are strings)",
         transcript.messages.size() + 1);
  }
  Message message = {std::move(entry["role"].get_ref<std::string&>()),
                     std::move(entry["content"].get_ref<std::string&>()),
                     CountIn(entry, "ullm_document_bytes"), CountIn(entry, "ullm_retries")};
  // If the content has been edited, the count may no longer fall at the end of a document.
  const std::string_view document =
      std::string_view{message.content}.substr(0, message.document_bytes);
  if (document.size() < message.content.size() && !document.ends_with("\n\n")) {
    message.document_bytes = 0;
  }
  for (const json::Value& word : json::Member(entry, "ullm_settings")) {
    if (word.is_string()) transcript.settings.push_back(word.get<std::string>());
  }
  for (const char* key :
       {"role", "content", "ullm_document_bytes", "ullm_retries", "ullm_settings", "ullm_tokens"}) {
    entry.erase(key);
  }
  if (!entry.empty()) message.other_members = json::Dump(entry);
  transcript.messages.push_back(std::move(message));
}

json::Value ToJson(const Message& message) {
  json::Value entry = {{"role", message.role}, {"content", message.content}};
  if (!message.other_members.empty()) entry.update(json::Parse(AsBytes(message.other_members)));
  if (message.document_bytes > 0) entry["ullm_document_bytes"] = message.document_bytes;
  if (message.retries > 0) entry["ullm_retries"] = message.retries;
  return entry;
}

std::string EnvelopeOfReplaced(const std::string& path) {
  const auto status = platform::Status(path);
  if (!status || status->kind != platform::FileKind::kRegular || status->size == 0) return "";
  try {
    return LoadTranscript(path).envelope;
  } catch (const Error&) {
    Fail(Fault::kIo, "{}: it exists and is not a transcript; choose another name", path);
  }
}

}  // namespace

void CheckTranscript(std::span<const Message> messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string& role = messages[i].role;
    const bool may_answer = IsUnanswered(messages.first(i));
    if (role == kUserRole || role == (may_answer ? kAssistantRole
                                      : i == 0   ? kSystemRole
                                                 : kUserRole)) {
      continue;
    }
    Fail(Fault::kMalformed,
         "message {} has the role {} where '{}' is due; after any system message, user and "
         "assistant take turns",
         i + 1, Quote(role), may_answer ? kAssistantRole : kUserRole);
  }
}

size_t CountTurns(std::span<const Message> messages) {
  return static_cast<size_t>(std::ranges::count(messages, kUserRole, &Message::role));
}

bool IsUnanswered(std::span<const Message> messages) {
  return !messages.empty() && messages.back().role == kUserRole;
}

uint64_t SeedOfTurn(uint64_t seed, std::span<const Message> messages) {
  seed += CountTurns(messages) - 1 + uint64_t{1'000'000} * messages.back().retries;
  return std::max<uint64_t>(seed, 1);  // If the sum wraps to 0, that would ask for the clock.
}

void SetSystemPrompt(std::vector<Message>& messages, std::string text) {
  if (messages.empty() || messages.front().role != kSystemRole) {
    messages.insert(messages.begin(), {kSystemRole, ""});
  }
  messages.front().content = std::move(text);
}

Transcript ParseTranscript(Bytes bytes) {
  json::Value root = json::Parse(bytes);
  json::Value& list = root.is_object() ? root["messages"] : root;
  if (!list.is_array()) {
    Fail(Fault::kMalformed,
         R"(it is not a transcript, which is a list like [{{"role": "user", "content": "Hi"}}])");
  }
  Transcript transcript;
  transcript.messages.reserve(list.size());
  for (json::Value& entry : list) ReadMessage(entry, transcript);
  CheckTranscript(transcript.messages);
  list.clear();
  if (root.is_object()) transcript.envelope = json::Dump(root);
  return transcript;
}

Transcript LoadTranscript(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] { return ParseTranscript(file.bytes); });
}

void SaveTranscript(const std::string& path, const Transcript& transcript) {
  std::string envelope = EnvelopeOfReplaced(path);
  if (!transcript.envelope.empty()) envelope = transcript.envelope;
  json::Value root = envelope.empty() ? json::Value() : json::Parse(AsBytes(envelope));
  json::Value& list = envelope.empty() ? root : root["messages"];
  list = json::Value::array();
  for (const Message& message : transcript.messages) list.push_back(ToJson(message));
  // In a message, so that the transcript stays a list.
  if (!list.empty() && !transcript.settings.empty()) list[0]["ullm_settings"] = transcript.settings;

  OutputFile file(path, platform::Permissions::kOwnerOnly);
  file.Write(AsBytes(json::Dump(root, 2) + '\n'));
  file.Commit();
}

}  // namespace ullm
