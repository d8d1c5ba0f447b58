#include "ullm/chat/transcript.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/json.h"

namespace ullm {
namespace {

Message ReadMessage(json::Value& entry, size_t number) {
  if (!json::Member(entry, "role").is_string() || !json::Member(entry, "content").is_string()) {
    Fail(Fault::kMalformed, R"(message {} needs a "role" and a "content" that are strings)",
         number);
  }
  Message message = {std::move(entry["role"].get_ref<std::string&>()),
                     std::move(entry["content"].get_ref<std::string&>())};
  if (const json::Value& ids = json::Member(entry, "ullm_tokens"); ids.is_array()) {
    for (const json::Value& id : ids) {
      message.tokens.push_back(static_cast<Token>(json::AsInteger(id).value_or(kNoToken)));
    }
  }
  for (const char* key : {"role", "content", "ullm_tokens"}) entry.erase(key);
  if (!entry.empty()) message.other_members = json::Dump(entry);
  return message;
}

json::Value ToJson(const Message& message, bool keeps_tokens) {
  json::Value entry = {{"role", message.role}, {"content", message.content}};
  if (!message.other_members.empty()) entry.update(json::Parse(AsBytes(message.other_members)));
  if (keeps_tokens && !message.tokens.empty()) entry["ullm_tokens"] = message.tokens;
  return entry;
}

std::string EnvelopeOfReplaced(const std::string& path) {
  const auto status = platform::Status(path);
  std::string envelope;
  if (!status || status->kind != platform::FileKind::kRegular || status->size == 0) return envelope;
  try {
    LoadTranscript(path, &envelope);
  } catch (const Error&) {
    Fail(Fault::kIo, "{}: it exists and is not a transcript; choose another name", path);
  }
  return envelope;
}

}  // namespace

void CheckTranscript(std::span<const Message> messages) {
  const size_t first = !messages.empty() && messages[0].role == kSystemRole ? 1 : 0;
  for (size_t i = first; i < messages.size(); ++i) {
    const std::string_view due = (i - first) % 2 == 0 ? kUserRole : kAssistantRole;
    if (messages[i].role != due) {
      Fail(Fault::kMalformed,
           "message {} has the role {} where '{}' is due; after any system message, user and "
           "assistant take turns",
           i + 1, Quote(messages[i].role), due);
    }
  }
}

std::vector<Message> ParseTranscript(Bytes bytes, std::string* envelope) {
  json::Value root = json::Parse(bytes);
  json::Value& list = root.is_object() ? root["messages"] : root;
  if (!list.is_array()) {
    Fail(Fault::kMalformed,
         R"(it is not a transcript, which is a list like [{{"role": "user", "content": "Hi"}}])");
  }
  std::vector<Message> messages;
  messages.reserve(list.size());
  for (json::Value& entry : list) messages.push_back(ReadMessage(entry, messages.size() + 1));
  CheckTranscript(messages);
  list.clear();
  if (envelope != nullptr) *envelope = root.is_object() ? json::Dump(root) : "";
  return messages;
}

std::vector<Message> LoadTranscript(const std::string& path, std::string* envelope) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] { return ParseTranscript(file.bytes, envelope); });
}

void SaveTranscript(const std::string& path, std::span<const Message> messages,
                    const SaveOptions& options) {
  std::string envelope = EnvelopeOfReplaced(path);
  if (!options.envelope.empty()) envelope = options.envelope;
  json::Value root = envelope.empty() ? json::Value() : json::Parse(AsBytes(envelope));
  json::Value& list = envelope.empty() ? root : root["messages"];
  list = json::Value::array();
  for (const Message& message : messages) list.push_back(ToJson(message, options.keeps_tokens));

  OutputFile file(path, options.permissions);
  file.Write(AsBytes(json::Dump(root, 2) + '\n'));
  file.Commit();
}

}  // namespace ullm
