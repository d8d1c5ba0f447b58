// Reads the body of a request for a completion.

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/chat/template.h"

namespace ullm::server {
namespace {

using json::Value;

constexpr json::Options kBodyLimits = {.max_values = 50'000, .max_depth = 64};
constexpr size_t kMaxStops = 16;
constexpr size_t kMaxStopBytes = 256;
constexpr int64_t kMaxChoices = 16;
constexpr int64_t kMaxTopLogprobs = 20;

// To the sampler, 0 means no seed.
constexpr uint64_t kSeedForZero = uint64_t{1} << 63;

// Members of OpenAI's, llama.cpp's and vLLM's that are not served, and the values of each that ask
// for nothing.
constexpr std::string_view kUnserved = R"({
  "audio": [], "best_of": [1], "echo": [false], "function_call": ["none", "auto"],
  "functions": [[]], "modalities": [["text"]], "moderation": [], "reasoning": [{}],
  "store": [false], "suffix": [""], "verbosity": ["medium"], "web_search_options": [],

  "dry_multiplier": [0], "dynatemp_range": [0], "grammar": [""], "lora": [[]], "mirostat": [0],
  "n_probs": [0], "reasoning_format": ["auto", "deepseek"], "repeat_last_n": [64], "samplers": [],
  "tfs_z": [1], "top_a": [0], "top_n_sigma": [-1, 0], "typical_p": [1], "xtc_probability": [0],

  "add_special_tokens": [], "allowed_token_ids": [], "bad_words": [[]], "chat_template": [],
  "documents": [[]], "guided_choice": [], "guided_grammar": [], "guided_regex": [],
  "include_stop_str_in_output": [false], "length_penalty": [1], "min_tokens": [0],
  "prompt_logprobs": [], "skip_special_tokens": [true], "stop_token_ids": [[]],
  "structured_outputs": [], "truncate_prompt_tokens": [], "use_beam_search": [false]})";

// Likewise, those that only the other route serves.
constexpr std::string_view kUnservedInChat = R"({"prompt": [""]})";
constexpr std::string_view kUnservedInText = R"({
  "chat_template_kwargs": [{}], "enable_thinking": [false], "messages": [[]], "tools": [[]],
  "reasoning_effort": ["none"], "tool_choice": ["none", "auto"], "truncation": ["disabled"]})";

template <class... Args>
[[noreturn]] void RefuseField(fmt::format_string<const Args&...> format, const Args&... arguments) {
  Fail(Fault::kArgument, format, arguments...);
}

std::string Text(const Value& object, std::string_view key) {
  return std::string(json::FindString(object, key).value_or(""));
}

std::string ReadContent(const Value& message) {
  if (!json::Member(message, "content").is_array()) {
    return Text(message, "content") + Text(message, "refusal");
  }
  std::string text;
  for (const Value& part : json::FindArray(message, "content")) {
    const std::string type = Text(part, "type");
    if (type != "text") {
      RefuseField("content of the type {} is not supported; send text", Quote(type));
    }
    text += (text.empty() ? "" : "\n") + Text(part, "text");
  }
  return text;
}

ToolCall ReadToolCall(const Value& call) {
  const Value& function = json::FindObject(call, "function");
  if (Text(function, "name").empty()) RefuseField("each of 'tool_calls' needs a 'function.name'");
  const Value& object = json::Member(function, "arguments");
  const std::string text = object.is_object() ? json::Dump(object) : Text(function, "arguments");
  return {Text(call, "id"), Text(function, "name"), text.empty() ? "{}" : text};
}

Message ReadMessage(const Value& entry) {
  Message message = {.role = Text(entry, "role"),
                     .content = ReadContent(entry),
                     .name = Text(entry, "name"),
                     .reasoning_content = Text(entry, "reasoning_content"),
                     .tool_call_id = Text(entry, "tool_call_id")};
  std::string& role = message.role;
  if (role == "developer") role = kSystemRole;
  if (role != kSystemRole && role != kUserRole && role != kAssistantRole && role != kToolRole) {
    RefuseField("the role {} is not system, developer, user, assistant or tool", Quote(role));
  }
  for (const char* key : {"reasoning", "thinking"}) {
    if (message.reasoning_content.empty()) message.reasoning_content = Text(entry, key);
  }
  for (const char* key : {"audio", "function_call"}) {
    if (!json::Member(entry, key).is_null()) RefuseField("a message's '{}' is not supported", key);
  }
  for (const Value& call : json::FindArray(entry, "tool_calls")) {
    message.tool_calls.push_back(ReadToolCall(call));
  }
  return message;
}

// Templates expect the roles to take turns, so neighbours of one role are joined. Prompt() joins
// the user's, because a full context may part them.
std::vector<Message> ReadMessages(const Value& list) {
  std::vector<Message> messages;
  for (const Value& entry : list) {
    Message message = ReadMessage(entry);
    if (messages.empty() || messages.back().role != message.role || message.role == kUserRole ||
        message.role == kToolRole || !messages.back().tool_calls.empty()) {
      messages.push_back(std::move(message));
    } else {
      messages.back().content += "\n\n" + message.content;
      messages.back().tool_calls = std::move(message.tool_calls);
    }
  }
  if (std::ranges::find(messages, kUserRole, &Message::role) == messages.end()) {
    RefuseField("'messages' must have a message of the user's");
  }
  return messages;
}

std::optional<JsonSchema> ReadResponseFormat(const Value& format) {
  const std::string type = Text(format, "type");
  if (format.is_null() || type == "text") return std::nullopt;
  if (type != "json_schema" && type != "json_object") {
    RefuseField("the format {} is not text, json_object or json_schema", Quote(type));
  }
  for (const Value* holder : {&json::FindObject(format, "json_schema"), &format}) {
    const Value& schema = json::Member(*holder, "schema");
    if (!schema.is_null()) return JsonSchema(schema);
  }
  if (type == "json_schema") RefuseField("'response_format' has no 'json_schema.schema'");
  return JsonSchema::AnyObject();
}

class Reader {
 public:
  Reader(const Request& defaults, const Tokenizer& tokenizer)
      : parsed_{defaults}, tokenizer_(tokenizer) {}

  CompletionRequest Read(std::string_view text, bool is_chat) && {
    try {
      body_ = json::Parse(AsBytes(text), kBodyLimits);
      if (!body_.is_object()) RefuseField("it is not a JSON object");
      RefuseUnserved(kUnserved);
      RefuseUnserved(is_chat ? kUnservedInChat : kUnservedInText);
      is_chat ? ReadChat() : ReadPrompt();
      ReadSampling(request_.sampling);
      ReadStopRules(request_.stop);
      ReadSchema();
      ReadResponseShape();
    } catch (const Error& error) {
      const std::string context = member_.empty() ? "the request's body: " : "";
      throw HttpError(Status::bad_request, context + error.what(), member_);
    }
    return std::move(parsed_);
  }

 private:
  // Notes which member an error would be about.
  std::string_view At(std::string_view member) { return member_ = member; }

  void RefuseUnserved(std::string_view table) {
    const Value unserved = json::Parse(AsBytes(table));
    for (const auto& [name, neutral] : unserved.items()) {
      const Value& value = json::Member(body_, At(name));
      if (value.is_null() || std::find(neutral.begin(), neutral.end(), value) != neutral.end()) {
        continue;
      }
      RefuseField("{} is not supported on this route; leave it out or give {}", Quote(name),
                  neutral.empty() ? "null" : json::Dump(neutral[0]));
    }
  }

  void ReadPrompt() {
    std::vector<std::string> prompts = ReadStrings("prompt");
    if (prompts.size() != 1) RefuseField("'prompt' should be one string");
    request_.messages.clear();
    request_.text = std::move(prompts[0]);
    request_.special = true;
  }

  void ReadChat() {
    std::vector<Message> messages = ReadMessages(json::FindArray(body_, At("messages")));
    if (messages.front().role == kSystemRole) request_.messages.clear();  // That of --system.
    request_.messages.insert(request_.messages.end(), messages.begin(), messages.end());

    const bool continues = request_.continue_final_message = messages.back().role == kAssistantRole;
    if (json::FindBoolean(body_, At("continue_final_message")) == !continues ||
        json::FindBoolean(body_, At("add_generation_prompt")) == continues) {
      RefuseField(
          "'{}' cannot change that a last message is continued only if it is the "
          "assistant's",
          member_);
    }
    const auto truncation = json::FindString(body_, At("truncation")).value_or("disabled");
    request_.forgets = truncation == "auto";
    if (!request_.forgets && truncation != "disabled") {
      RefuseField("'truncation' is {}, but should be auto or disabled", Quote(truncation));
    }
    ReadTools();
    ReadThinking();
  }

  void ReadTools() {
    const bool parallel = json::FindBoolean(body_, At("parallel_tool_calls")).value_or(true);
    const Value& tools = json::FindArray(body_, At("tools"));
    if (!tools.empty()) request_.tools = Tools::Read(tools, nullptr, parallel);
    const Value& choice = json::Member(body_, At("tool_choice"));
    if (choice.is_null() || choice == "auto" || (choice == "none" && tools.empty())) return;
    if (tools.empty()) RefuseField("'tool_choice' asks for a call, but there are no 'tools'");
    request_.tools = Tools::Read(tools, choice, parallel);
  }

  void ReadThinking() {
    Value variables = json::FindObject(body_, At("chat_template_kwargs"));
    std::optional<bool> thinks = json::FindBoolean(variables, "enable_thinking");
    if (!thinks) thinks = json::FindBoolean(body_, At("enable_thinking"));
    if (const auto effort =
            thinks ? std::nullopt : json::FindString(body_, At("reasoning_effort"))) {
      thinks = effort != "none";
      variables["reasoning_effort"] = *effort;
    }
    if (!variables.empty()) request_.chat.variables = std::make_shared<Value>(std::move(variables));
    if (!thinks) return;
    request_.chat.think = *thinks;
    const ChatTemplate chat(tokenizer_, request_);
    const Message probe = {kUserRole, "a"};
    if (*thinks ? !chat.can_think() : chat.Render({&probe, 1}).format.is_thinking) {
      RefuseField("'{}' cannot be obeyed: this model's template {} has thinking", member_,
                  *thinks ? "never" : "always");
    }
  }

  void ReadSampling(SamplerOptions& sampling) {
    ReadReal(body_, At("temperature"), 0, 100, sampling.temperature);
    ReadReal(body_, At("top_p"), 0, 1, sampling.top_p);
    ReadReal(body_, At("min_p"), 0, 1, sampling.min_p);
    ReadReal(body_, At("repetition_penalty"), 0.01F, 100, sampling.repeat_penalty);
    ReadReal(body_, At("repeat_penalty"), 0.01F, 100, sampling.repeat_penalty);
    ReadReal(body_, At("frequency_penalty"), -2, 2, sampling.frequency_penalty);
    ReadReal(body_, At("presence_penalty"), -2, 2, sampling.presence_penalty);
    const bool keeps_all = json::Member(body_, "top_k") == -1;
    sampling.top_k = keeps_all ? 0 : ReadCount("top_k", 0).value_or(sampling.top_k);
    // The sampler takes a top_p of 0 as off, and clients mean the likeliest token.
    if (json::Member(body_, "top_p") == 0) sampling.top_k = 1;

    for (const auto& [id, addend] : json::FindObject(body_, At("logit_bias")).items()) {
      auto& [token, bias] =
          request_.logit_bias.emplace_back(ParseNumber<Token>(id).value_or(kNoToken), 0);
      if (static_cast<size_t>(token) >= tokenizer_.vocabulary().pieces.size()) {
        RefuseField("{} in 'logit_bias' is not the id of a token", Quote(id));
      }
      ReadReal({{id, addend}}, id, -100, 100, bias);
    }

    const Value& seed = json::Member(body_, At("seed"));
    if (seed.is_null()) return;
    const int64_t signed_seed = seed.is_number_unsigned() ? 0 : *json::FindInteger(body_, "seed");
    sampling.seed = seed.is_number_unsigned() ? seed.get<uint64_t>() : signed_seed;
    if (sampling.seed == 0) sampling.seed = kSeedForZero;
    if (signed_seed == -1) sampling.seed = 0;
  }

  void ReadStopRules(StopRules& stop) {
    for (const char* key : {"max_tokens", "max_completion_tokens", "n_predict"}) {
      if (json::Member(body_, key) == -1) continue;
      stop.max_tokens = std::min(stop.max_tokens, ReadCount(key, 1).value_or(stop.max_tokens));
    }
    stop.ignore_ends = json::FindBoolean(body_, At("ignore_eos")).value_or(false);
    std::vector<std::string> texts = ReadStrings("stop");
    for (std::string& text : texts) {
      if (texts.size() > kMaxStops || text.size() > kMaxStopBytes) {
        RefuseField("'stop' holds at most {} strings of {} bytes", kMaxStops, kMaxStopBytes);
      }
      if (!text.empty()) stop.texts.push_back(std::move(text));
    }
  }

  void ReadSchema() {
    request_.schema = ReadResponseFormat(json::FindObject(body_, At("response_format")));
    for (const char* key : {"json_schema", "guided_json"}) {
      const Value& schema = json::Member(body_, At(key));
      if (schema.is_null()) continue;
      if (request_.schema) RefuseField("'{}' is a second format for the reply; give only one", key);
      request_.schema =
          schema.is_string() ? JsonSchema::Parse(AsBytes(Text(body_, key))) : JsonSchema(schema);
    }
  }

  void ReadResponseShape() {
    parsed_.choices = ReadCount("n", 1, kMaxChoices).value_or(1);
    parsed_.streams = json::FindBoolean(body_, At("stream")).value_or(false);
    parsed_.includes_usage =
        json::FindBoolean(json::FindObject(body_, At("stream_options")), "include_usage") == true;

    // `logprobs` is a switch for a chat and a count for a text. Each route takes both.
    const Value& wanted = json::Member(body_, "logprobs");
    std::optional<size_t>& top = request_.top_log_probabilities;
    if (wanted != false) top = wanted == true ? 0 : ReadCount("logprobs", 0, kMaxTopLogprobs);
    const size_t more = ReadCount("top_logprobs", 0, kMaxTopLogprobs).value_or(0);
    if (more > 0 && !top) RefuseField("'top_logprobs' needs 'logprobs' to be true");
    if (more > 0) top = more;
  }

  static void ReadReal(const Value& object, std::string_view key, float least, float most,
                       float& value) {
    const std::optional<double> number = json::FindNumber(object, key);
    if (number && (*number < least || *number > most)) {
      RefuseField("{} is {}, but should be from {} to {}", Quote(key), *number, least, most);
    }
    if (number) value = static_cast<float>(*number);
  }

  std::optional<size_t> ReadCount(std::string_view key, int64_t least, int64_t most = INT64_MAX) {
    const std::optional<int64_t> count = json::FindInteger(body_, At(key));
    if (!count) return std::nullopt;
    if (*count < least || *count > most) {
      RefuseField("{} is {}, but should be at {} {}", Quote(key), *count,
                  *count < least ? "least" : "most", std::clamp(*count, least, most));
    }
    return std::min<uint64_t>(*count, std::numeric_limits<size_t>::max());
  }

  // A string, or a list of them.
  std::vector<std::string> ReadStrings(std::string_view key) {
    const Value& member = json::Member(body_, At(key));
    std::vector<std::string> strings;
    for (const Value& item : member) {
      if (!item.is_string() || member.is_object()) {
        RefuseField("{} should be a string or a list of strings", Quote(key));
      }
      strings.push_back(item.get<std::string>());
    }
    return strings;
  }

  CompletionRequest parsed_;
  Request& request_ = parsed_.request;
  const Tokenizer& tokenizer_;
  Value body_;
  std::string member_;
};

}  // namespace

CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat,
                                        const Request& defaults, const Tokenizer& tokenizer) {
  return Reader(defaults, tokenizer).Read(text, is_chat);
}

}  // namespace ullm::server
