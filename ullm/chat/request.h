// Conversations, and what a caller asks for.
#ifndef ULLM_CHAT_REQUEST_H_
#define ULLM_CHAT_REQUEST_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/generate/constraint.h"
#include "ullm/generate/sampler.h"
#include "ullm/generate/text_stream.h"
#include "ullm/generate/tools.h"

namespace ullm {

inline constexpr const char* kSystemRole = "system";
inline constexpr const char* kUserRole = "user";
inline constexpr const char* kAssistantRole = "assistant";
inline constexpr const char* kToolRole = "tool";

struct Message {
  std::string role;
  std::string content;
  size_t document_bytes = 0;  // The content begins with documents, which a full context drops last.
  size_t retries = 0;         // How often a chat has answered it afresh, for the seed.
  std::string other_members = {};  // Of its object in a transcript, as JSON, to be saved again.

  // As in OpenAI's messages. A template sees those that are not empty.
  std::string name = {};
  std::string reasoning_content = {};
  std::vector<ToolCall> tool_calls = {};
  std::string tool_call_id = {};

  bool operator==(const Message&) const = default;
};

struct ChatOptions {
  std::string source = {};  // Jinja, in place of the model's template. See ReadTemplate().
  bool think = false;       // Let a model that can think do so before it replies.
  // An object of more variables for the template. Its enable_thinking outranks `think`.
  std::shared_ptr<const json::Value> variables = nullptr;
};

// The reply is a function of this and the model alone.
struct Request {
  // The last is answered. If there are none, `text` is continued.
  std::vector<Message> messages = {};
  std::string text = {};
  bool special = false;  // Control tokens that `text` spells are read as such.

  ChatOptions chat = {};
  std::optional<Tools> tools = {};
  bool continue_final_message = false;  // The reply goes on from it, which is the assistant's.
  uint64_t date = 0;    // In seconds since 1970. Some templates tell it to the model.
  bool forgets = true;  // If not, no turn is dropped, and messages that do not fit are an Error.

  SamplerOptions sampling = {};
  LogitBias logit_bias = {};
  StopRules stop = {};
  std::optional<size_t> top_log_probabilities = {};  // If set, the outcome has log probabilities.

  // If given, the text is JSON that it accepts, and of the stop rules only max_tokens applies.
  std::optional<JsonSchema> schema = {};
};

// transcript.cpp has their rules, and their JSON: [{"role": "user", "content": "Hello"}, ...]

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

#endif  // ULLM_CHAT_REQUEST_H_
