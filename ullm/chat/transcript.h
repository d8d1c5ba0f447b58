// Conversations: their rules, and their JSON: [{"role": "user", "content": "Hello"}, ...]
#ifndef ULLM_CHAT_TRANSCRIPT_H_
#define ULLM_CHAT_TRANSCRIPT_H_

#include <span>
#include <string>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/chat/request.h"

namespace ullm {

// An Error unless the roles are the system's at most once, then the user's and the assistant's in
// turn. A user's message may go unanswered.
void CheckTranscript(std::span<const Message> messages);

size_t CountTurns(std::span<const Message> messages);  // The user's messages.
bool IsUnanswered(std::span<const Message> messages);

// The seed for a chat's reply to the last message: the chat's own, plus the number of earlier
// turns, plus a million for each retry.
uint64_t SeedOfTurn(uint64_t seed, std::span<const Message> messages);

// Replaces the system prompt, or puts one first.
void SetSystemPrompt(std::vector<Message>& messages, std::string text);

struct Transcript {
  std::vector<Message> messages = {};
  std::vector<std::string> settings = {};  // Options that were set during the chat, as words.

  // The list may be the "messages" of an object, as in a chat request. This then has the object's
  // other members, to be saved again.
  std::string envelope = {};

  bool operator==(const Transcript&) const = default;
};

Transcript ParseTranscript(Bytes bytes);

// The errors of these two name the file. A failed save leaves any earlier file as it was, and a
// file that is not a transcript is never replaced. One that is keeps its envelope, unless another
// is given. A new file is private.
Transcript LoadTranscript(const std::string& path);
void SaveTranscript(const std::string& path, const Transcript& transcript);

}  // namespace ullm

#endif  // ULLM_CHAT_TRANSCRIPT_H_
