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

namespace ullm {

inline constexpr std::string_view kSystemRole = "system";
inline constexpr std::string_view kUserRole = "user";
inline constexpr std::string_view kAssistantRole = "assistant";

struct Message {
  std::string role;
  std::string content;
  size_t document_bytes = 0;  // The content begins with documents, which a full context drops last.
  size_t retries = 0;         // How often a chat has answered it afresh, for the seed.
  std::string other_members = {};  // Of its object in a transcript, as JSON, to be saved again.

  bool operator==(const Message&) const = default;
};

struct ChatOptions {
  std::string layout = {};  // A name from the table. Empty: as the model's template says.
  bool think = false;       // Let a model that can think do so before it replies.
};

struct Request {
  std::vector<Message> messages =
      {};  // The last is answered. If there are none, `text` is continued.
  std::string text = {};
  bool special = false;  // Control tokens that `text` spells are read as such.

  ChatOptions chat = {};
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
