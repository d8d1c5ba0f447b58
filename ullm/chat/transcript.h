// Conversations as JSON: [{"role": "user", "content": "Hello"}, ...]
#ifndef ULLM_CHAT_TRANSCRIPT_H_
#define ULLM_CHAT_TRANSCRIPT_H_

#include <span>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/bytes.h"
#include "ullm/chat/message.h"

namespace ullm {

// An Error unless the roles are the system's at most once, then the user's and the assistant's in
// turn.
void CheckTranscript(std::span<const Message> messages);

// The list may also be the "messages" of an object, as in a chat request. `envelope` then gets that
// object's other members, for saving again, and is otherwise emptied.
std::vector<Message> ParseTranscript(Bytes bytes, std::string* envelope = nullptr);

struct SaveOptions {
  std::string envelope = {};  // If empty, that of the file which is replaced.
  platform::Permissions permissions = platform::Permissions::kDefault;
  bool keeps_tokens = false;  // Write Message::tokens, for a transcript that has a prompt cache.
};

// The errors of these two name the file. A failed save leaves any earlier file as it was, and a
// file that is not a transcript is never replaced.
std::vector<Message> LoadTranscript(const std::string& path, std::string* envelope = nullptr);
void SaveTranscript(const std::string& path, std::span<const Message> messages,
                    const SaveOptions& options = {});

}  // namespace ullm

#endif  // ULLM_CHAT_TRANSCRIPT_H_
