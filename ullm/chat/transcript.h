// Conversations as JSON: [{"role": "user", "content": "Hello"}, ...]
#ifndef ULLM_CHAT_TRANSCRIPT_H_
#define ULLM_CHAT_TRANSCRIPT_H_

#include <span>
#include <string>
#include <vector>

#include "ullm/base/byte_order.h"
#include "ullm/chat/layout.h"

namespace ullm {

// An Error unless the roles are the system's at most once, then the user's and the assistant's in
// turn.
void CheckTranscript(std::span<const Message> messages);

// Takes UTF-8 or UTF-16. The list may also be the "messages" of an object, as in a chat request.
std::vector<Message> ParseTranscript(Bytes bytes);

// The errors of these two name the file. A failed save leaves any earlier file as it was.
std::vector<Message> LoadTranscript(const std::string& path);
void SaveTranscript(const std::string& path, std::span<const Message> messages);

}  // namespace ullm

#endif  // ULLM_CHAT_TRANSCRIPT_H_
