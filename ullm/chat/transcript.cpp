#include "ullm/chat/transcript.h"

#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/json/json.h"

namespace ullm {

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

std::vector<Message> ParseTranscript(Bytes bytes) {
  const Json root = ParseJson(bytes);
  const Json::Array* list = root.object() != nullptr ? root["messages"].array() : root.array();
  if (list == nullptr) {
    Fail(Fault::kMalformed,
         R"(it is not a transcript, which is a list like [{{"role": "user", "content": "Hi"}}])");
  }
  std::vector<Message> messages;
  for (const Json& entry : *list) {
    const std::string* role = entry["role"].string();
    const std::string* content = entry["content"].string();
    if (role == nullptr || content == nullptr) {
      Fail(Fault::kMalformed, R"(message {} needs a "role" and a "content" that are strings)",
           messages.size() + 1);
    }
    messages.push_back({*role, *content});
  }
  CheckTranscript(messages);
  return messages;
}

std::vector<Message> LoadTranscript(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] { return ParseTranscript(file.bytes); });
}

void SaveTranscript(const std::string& path, std::span<const Message> messages) {
  Json::Array list;
  for (const Message& message : messages) {
    list.emplace_back(Json::Object{{"role", message.role}, {"content", message.content}});
  }
  OutputFile file(path);
  file.Write(AsBytes(Json(std::move(list)).Dump(2) + '\n'));
  file.Commit();
}

}  // namespace ullm
