// What a caller asks for. The reply is a function of this and the model alone.
#ifndef ULLM_CHAT_REQUEST_H_
#define ULLM_CHAT_REQUEST_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/generate/json_schema/schema.h"
#include "ullm/generate/sampler.h"
#include "ullm/generate/text_stream.h"
#include "ullm/generate/tools.h"

namespace ullm {

inline constexpr std::string_view kSystemRole = "system";
inline constexpr std::string_view kUserRole = "user";
inline constexpr std::string_view kAssistantRole = "assistant";
inline constexpr std::string_view kToolRole = "tool";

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

}  // namespace ullm

#endif  // ULLM_CHAT_REQUEST_H_
