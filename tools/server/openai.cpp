// The OpenAI routes: reading a request's JSON, and writing the response whole or as a stream.

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"

namespace ullm::server {
namespace {

using json::Value;

constexpr json::Options kBodyLimits = {.max_values = 50'000, .max_depth = 64};
constexpr size_t kMaxStops = 16;
constexpr size_t kMaxStopBytes = 256;

// To the sampler, 0 means no seed.
constexpr uint64_t kSeedForZero = uint64_t{1} << 63;

// Members that are not served, each with the value that asks for nothing.
constexpr std::pair<std::string_view, std::string_view> kUnserved[] = {
    {"n", "1"},           {"best_of", "1"},           {"tools", "[]"},
    {"functions", "[]"},  {"logprobs", "false"},      {"top_logprobs", "0"},
    {"logit_bias", "{}"}, {"frequency_penalty", "0"}, {"presence_penalty", "0"},
    {"echo", "false"},    {"suffix", R"("")"},        {"modalities", R"(["text"])"},
    {"audio", "null"},
};

template <class... Args>
[[noreturn]] void RefuseField(fmt::format_string<const Args&...> format, const Args&... arguments) {
  Fail(Fault::kArgument, format, arguments...);
}

std::string ReadContent(const Value& message) {
  if (!json::Member(message, "content").is_array()) {
    return std::string(json::FindString(message, "content").value_or(""));
  }
  std::string text;
  for (const Value& part : json::FindArray(message, "content")) {
    const std::string_view type = json::FindString(part, "type").value_or("");
    if (type != "text") {
      RefuseField("content of the type {} is not supported; send text", Quote(type));
    }
    if (!text.empty()) text += '\n';
    text += json::FindString(part, "text").value_or("");
  }
  return text;
}

// Templates expect the roles to take turns, so neighbours of one role are joined. Prompt() joins
// the user's, because a full context may part them.
std::vector<Message> ReadMessages(const Value& list) {
  std::vector<Message> messages;
  for (const Value& message : list) {
    std::string_view role = json::FindString(message, "role").value_or("");
    if (!json::FindArray(message, "tool_calls").empty()) {
      RefuseField("'tool_calls' is not supported");
    }
    if (role == "developer") role = kSystemRole;
    if (role != kSystemRole && role != kUserRole && role != kAssistantRole) {
      RefuseField("the role {} is not system, developer, user or assistant", Quote(role));
    }
    if (role != kUserRole && !messages.empty() && messages.back().role == role) {
      messages.back().content += "\n\n" + ReadContent(message);
    } else {
      messages.push_back({std::string(role), ReadContent(message)});
    }
  }
  if (messages.empty() || messages.back().role != kUserRole) {
    RefuseField("'messages' must end with a message of the user's");
  }
  return messages;
}

// A string, or a list of them.
std::vector<std::string> ReadStrings(const Value& body, std::string_view key) {
  const Value& member = json::Member(body, key);
  std::vector<std::string> strings;
  for (const Value& item : member) {
    if (!item.is_string() || member.is_object()) {
      RefuseField("{} should be a string or a list of strings", Quote(key));
    }
    strings.push_back(item.get<std::string>());
  }
  return strings;
}

std::optional<JsonSchema> ReadResponseFormat(const Value& format) {
  if (format.is_null()) return std::nullopt;
  const std::string_view type = json::FindString(format, "type").value_or("");
  if (type == "text") return std::nullopt;
  if (type == "json_object") return JsonSchema::AnyObject();
  if (type != "json_schema") {
    RefuseField("the format {} is not text, json_object or json_schema", Quote(type));
  }
  const Value& schema = json::Member(json::FindObject(format, "json_schema"), "schema");
  if (schema.is_null()) RefuseField("'response_format' has no 'json_schema.schema'");
  return JsonSchema(schema);
}

class Reader {
 public:
  Reader(std::string_view text, const Request& defaults) : text_(text), parsed_{defaults} {}

  CompletionRequest Read(bool is_chat) && {
    try {
      body_ = json::Parse(AsBytes(text_), kBodyLimits);
      if (!body_.is_object()) RefuseField("it is not a JSON object");
      RefuseUnserved();
      ReadInput(is_chat);
      ReadSampling(parsed_.request.sampling);
      ReadStopRules(parsed_.request.stop);
      parsed_.streams = json::FindBoolean(body_, At("stream")).value_or(false);
      parsed_.includes_usage =
          json::FindBoolean(json::FindObject(body_, At("stream_options")), "include_usage")
              .value_or(false);
      parsed_.request.schema = ReadResponseFormat(json::FindObject(body_, At("response_format")));
    } catch (const Error& error) {
      const std::string context = member_.empty() ? "the request's body: " : "";
      throw HttpError(Status::kBadRequest, context + error.what(), std::string(member_));
    }
    return std::move(parsed_);
  }

 private:
  // Notes which member an error would be about.
  std::string_view At(std::string_view member) { return member_ = member; }

  void RefuseUnserved() {
    for (const auto& [name, neutral] : kUnserved) {
      const Value& value = json::Member(body_, At(name));
      if (!value.is_null() && value != json::Parse(AsBytes(neutral))) {
        RefuseField("{} is not supported; leave it out or give {}", Quote(name), neutral);
      }
    }
    const Value& choice = json::Member(body_, At("tool_choice"));
    if (!choice.is_null() && choice != "none" && choice != "auto") {
      RefuseField("'tool_choice' is not supported");
    }
  }

  void ReadInput(bool is_chat) {
    if (is_chat) {
      parsed_.request.messages = ReadMessages(json::FindArray(body_, At("messages")));
      const auto truncation = json::FindString(body_, At("truncation")).value_or("disabled");
      parsed_.request.forgets = truncation == "auto";
      if (truncation != "auto" && truncation != "disabled") {
        RefuseField("'truncation' is {}, but should be auto or disabled", Quote(truncation));
      }
      return;
    }
    std::vector<std::string> prompts = ReadStrings(body_, At("prompt"));
    if (prompts.size() != 1) RefuseField("'prompt' should be one string");
    parsed_.request.text = std::move(prompts[0]);
  }

  void ReadReal(std::string_view key, float least, float most, float& value) {
    const std::optional<double> number = json::FindNumber(body_, At(key));
    if (!number) return;
    if (*number < least || *number > most) {
      RefuseField("{} is {}, but should be from {} to {}", Quote(key), *number, least, most);
    }
    value = static_cast<float>(*number);
  }

  std::optional<size_t> ReadCount(std::string_view key, int64_t least) {
    const std::optional<int64_t> count = json::FindInteger(body_, At(key));
    if (!count) return std::nullopt;
    if (*count < least) {
      RefuseField("{} is {}, but should be at least {}", Quote(key), *count, least);
    }
    return std::min<uint64_t>(*count, std::numeric_limits<size_t>::max());
  }

  void ReadSampling(SamplerOptions& sampling) {
    ReadReal("temperature", 0, 100, sampling.temperature);
    ReadReal("top_p", 0, 1, sampling.top_p);
    ReadReal("min_p", 0, 1, sampling.min_p);
    ReadReal("repeat_penalty", 0.01F, 100, sampling.repeat_penalty);
    sampling.top_k = ReadCount("top_k", 0).value_or(sampling.top_k);
    // The sampler takes a top_p of 0 as off, and clients mean the likeliest token.
    if (json::Member(body_, "top_p") == 0) sampling.top_k = 1;

    const Value& seed = json::Member(body_, At("seed"));
    if (seed.is_null()) return;
    sampling.seed = seed.is_number_unsigned() ? seed.get<uint64_t>()
                                              : json::FindInteger(body_, "seed").value_or(0);
    if (sampling.seed == 0) sampling.seed = kSeedForZero;
  }

  void ReadStopRules(StopRules& stop) {
    for (const char* key : {"max_tokens", "max_completion_tokens"}) {
      stop.max_tokens = std::min(stop.max_tokens, ReadCount(key, 1).value_or(stop.max_tokens));
    }
    std::vector<std::string> texts = ReadStrings(body_, At("stop"));
    for (std::string& text : texts) {
      if (texts.size() > kMaxStops || text.size() > kMaxStopBytes) {
        RefuseField("'stop' holds at most {} strings of {} bytes", kMaxStops, kMaxStopBytes);
      }
      if (!text.empty()) stop.texts.push_back(std::move(text));
    }
  }

  std::string_view text_;
  CompletionRequest parsed_;
  Value body_;
  std::string_view member_;
};

HttpResponse JsonResponse(const Value& body) {
  return {Status::kOk, "application/json", json::Dump(body) + "\n"};
}

Value ErrorBody(const HttpError& error) {
  const auto or_null = [](std::string_view text) { return text.empty() ? Value() : Value(text); };
  const bool is_ours = error.status >= Status::kInternalError;
  return {{"error",
           {{"message", error.what()},
            {"type", is_ours ? "server_error" : "invalid_request_error"},
            {"param", or_null(error.param)},
            {"code", or_null(error.code)}}}};
}

Value Usage(const Outcome& outcome) {
  return {{"prompt_tokens", outcome.prompt_tokens},
          {"completion_tokens", outcome.tokens.size()},
          {"total_tokens", outcome.prompt_tokens + outcome.tokens.size()},
          {"prompt_tokens_details", {{"cached_tokens", outcome.cached_tokens}}}};
}

const char* FinishReason(StopReason reason) {
  return reason == StopReason::kEndToken || reason == StopReason::kStopText ? "stop" : "length";
}

class ApiResponder : public Responder {
 public:
  ApiResponder(CompletionRequest parsed, std::shared_ptr<Connection> connection,
               const std::string& model_name)
      : Responder(std::move(parsed.request), std::move(connection)),
        streams_(parsed.streams),
        includes_usage_(parsed.includes_usage) {
    const char* chat_object = streams_ ? "chat.completion.chunk" : "chat.completion";
    envelope_ = {{"id", (is_chat_ ? "chatcmpl-" : "cmpl-") + RandomId()},
                 {"object", is_chat_ ? chat_object : "text_completion"},
                 {"created", platform::UnixSeconds()},
                 {"model", model_name}};
  }

  void OnWaiting() override { Stream(": waiting\n\n"); }

  void OnPass(const Delta& delta, const Generation& generation) override {
    if (const size_t read = generation.outcome().prompt.tokens; generation.unread() > 0) {
      Stream(Format(": read {} of {} tokens\n\n", read, read + generation.unread()));
    }
    thinking_ += delta.thinking;
    if (!delta.thinking.empty()) Event(WithChoice({{"reasoning_content", delta.thinking}}));
    if (!delta.text.empty()) Event(WithChoice({{"content", delta.text}}));
  }

  void Finish(const Outcome& outcome) override {
    if (!streams_) {
      Value message = {{"role", kAssistantRole}, {"content", outcome.text}};
      if (!thinking_.empty()) message["reasoning_content"] = thinking_;
      Value body = WithChoice(message, FinishReason(outcome.reason));
      body["usage"] = Usage(outcome);
      return connection().Send(JsonResponse(body));
    }
    Event(WithChoice(Value::object(), FinishReason(outcome.reason)));
    if (includes_usage_) {
      Value last = envelope_;
      last["choices"] = Value::array();
      last["usage"] = Usage(outcome);
      Event(last);
    }
    Stream("data: [DONE]\n\n");
    connection().End();
  }

  void Fail(const HttpError& error) override {
    if (!connection().has_begun()) return connection().Send(ApiRefusal(error));
    Event(ErrorBody(error));
    connection().End();
  }

 private:
  // `message` is a chat's message or a part of one. A plain completion has only its content.
  Value WithChoice(const Value& message, const Value& finish_reason = nullptr) const {
    Value choice = {{"index", 0}};
    if (is_chat_) {
      choice[streams_ ? "delta" : "message"] = message;
    } else {
      choice["text"] = json::FindString(message, "content").value_or("");
    }
    choice["logprobs"] = nullptr;
    choice["finish_reason"] = finish_reason;
    Value body = envelope_;
    body["choices"] = Value::array({choice});
    return body;
  }

  static std::string EventText(const Value& data) { return "data: " + json::Dump(data) + "\n\n"; }
  void Event(const Value& data) { Stream(EventText(data)); }

  // The status line waits for the first output, so that an error before it can set the status.
  void Stream(std::string_view text) {
    if (!streams_) return;
    if (!connection().has_begun()) {
      const Value opening = {{"role", kAssistantRole}, {"content", ""}};
      connection().Begin({Status::kOk, "text/event-stream; charset=utf-8",
                          is_chat_ ? EventText(WithChoice(opening)) : ""});
    }
    connection().Write(text);
  }

  bool is_chat_ = !request().messages.empty();
  bool streams_;
  bool includes_usage_;
  Value envelope_;
  std::string thinking_;
};

// Another site's page can post a form or plain text unasked, but not JSON.
void RequireJson(const HttpRequest& request) {
  const std::string type = Lowercase(Field(request.headers, "content-type"));
  if (type.substr(0, type.find_first_of("; \t")) == "application/json") return;
  throw HttpError(Status::kUnsupportedMediaType, "the Content-Type must be application/json");
}

std::unique_ptr<Responder> Handle(const ServerOptions& options, uint64_t started,
                                  const HttpRequest& request,
                                  const std::shared_ptr<Connection>& connection) {
  if (const bool is_chat = request.path == "/v1/chat/completions";
      is_chat || request.path == "/v1/completions") {
    RequireMethod(request, "POST");
    RequireJson(request);
    return std::make_unique<ApiResponder>(
        ReadCompletionRequest(request.body, is_chat, options.defaults), connection,
        options.model_name);
  }

  Value body = {
      {"id", options.model_name}, {"object", "model"}, {"created", started}, {"owned_by", "ullm"}};
  if (request.path == "/v1/models") {
    body = {{"object", "list"}, {"data", Value::array({body})}};
  } else if (request.path == "/health") {
    body = {{"status", "ok"}};
  } else if (request.path != "/v1/models/" + options.model_name) {
    throw HttpError(Status::kNotFound,
                    Format("there is nothing at {}; the routes are /v1/chat/completions, "
                           "/v1/completions, /v1/models, /health and /",
                           Quote(request.path)));
  }
  RequireMethod(request, "GET, HEAD");
  connection->Send(JsonResponse(body));
  return nullptr;
}

}  // namespace

CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat,
                                        const Request& defaults) {
  return Reader(text, defaults).Read(is_chat);
}

Route ApiRoute(const ServerOptions& options) {
  return std::bind_front(Handle, options, platform::UnixSeconds());
}

HttpResponse ApiRefusal(const HttpError& error) {
  return error.Response(JsonResponse(ErrorBody(error)));
}

}  // namespace ullm::server
