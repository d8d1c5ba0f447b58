// The OpenAI routes, and their responses: whole, or as a stream of events.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"

namespace ullm::server {
namespace {

using json::Value;

constexpr float kLeastLogprob = -9999;  // JSON has no infinity.

HttpResponse JsonResponse(const Value& body) {
  return {Status::ok, "application/json", json::Dump(body) + "\n"};
}

Value ErrorBody(const HttpError& error) {
  const auto or_null = [](std::string_view text) { return text.empty() ? Value() : Value(text); };
  const bool is_ours = error.status >= Status::internal_server_error;
  return {{"error",
           {{"message", error.what()},
            {"type", is_ours ? "server_error" : "invalid_request_error"},
            {"param", or_null(error.param)},
            {"code", or_null(error.code)}}}};
}

const char* FinishReason(StopReason reason) {
  if (reason == StopReason::kToolCalls) return "tool_calls";
  return reason == StopReason::kEndToken || reason == StopReason::kStopText ? "stop" : "length";
}

// A client joins the strings of a call's pieces, so only the first has its id and name.
Value CallJson(const ToolCall& call) {
  if (call.id.empty()) return {{"function", {{"arguments", call.arguments}}}};
  return {{"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

class ApiResponder : public Responder {
 public:
  ApiResponder(CompletionRequest parsed, std::shared_ptr<Connection> client,
               const std::string& model_name, const Tokenizer& tokenizer)
      : Responder(std::move(parsed.request), std::move(client), parsed.choices),
        tokenizer_(tokenizer),
        streams_(parsed.streams),
        includes_usage_(parsed.includes_usage) {
    const char* chat_object = streams_ ? "chat.completion.chunk" : "chat.completion";
    envelope_ = {{"id", (is_chat_ ? "chatcmpl-" : "cmpl-") + RandomId()},
                 {"object", is_chat_ ? chat_object : "text_completion"},
                 {"created", request.date},
                 {"model", model_name},
                 {"choices", Value::array()}};
    if (includes_usage_) envelope_["usage"] = nullptr;
  }

  void OnWaiting() override { Stream(": waiting\n\n"); }

  void OnPass(const Delta& delta, const Generation& generation) override {
    const Outcome& outcome = generation.outcome();
    thinking_ += delta.thinking;
    if (streams_) StreamPass(delta, generation);
    if (!generation.done()) return;
    if (streams_) {
      Event(Choice(Value::object(), outcome, FinishReason(outcome.reason)));
    } else {
      envelope_["choices"].push_back(Choice(Whole(outcome), outcome, FinishReason(outcome.reason)));
    }
    thinking_.clear();
    has_opened_ = false;
    reported_ = 0;
  }

  void Finish() override {
    envelope_["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                          {"completion_tokens", usage.new_tokens},
                          {"total_tokens", usage.prompt_tokens + usage.new_tokens},
                          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}}};
    if (!streams_) return connection->Send(JsonResponse(envelope_));
    if (includes_usage_) Data(envelope_);
    Stream("data: [DONE]\n\n");
    connection->End();
  }

  void Fail(const HttpError& error) override {
    if (!connection->has_begun()) return connection->Send(ApiRefusal(error));
    Data(ErrorBody(error));
    connection->End();
  }

 private:
  void StreamPass(const Delta& delta, const Generation& generation) {
    const Outcome& outcome = generation.outcome();
    if (is_chat_ && !std::exchange(has_opened_, true)) {
      Event(Choice({{"role", kAssistantRole}, {"content", ""}, {"refusal", nullptr}}, {}));
    }
    if (const size_t read = outcome.prompt.tokens; generation.unread() > 0) {
      Stream(Format(": read {} of {} tokens\n\n", read, read + generation.unread()));
    }
    Value piece;
    if (!delta.thinking.empty()) piece["reasoning_content"] = delta.thinking;
    if (!delta.text.empty()) piece["content"] = delta.text;
    for (const ToolCallDelta& call : delta.calls) {
      piece["tool_calls"].emplace_back(CallJson(call))["index"] = call.index;
    }
    if (!piece.is_null()) Event(Choice(piece, outcome));
  }

  Value Whole(const Outcome& outcome) const {
    Value message = {{"role", kAssistantRole}, {"content", outcome.text}, {"refusal", nullptr}};
    if (!thinking_.empty()) message["reasoning_content"] = thinking_;
    if (outcome.text.empty() && !outcome.calls.empty()) message["content"] = nullptr;
    for (const ToolCall& call : outcome.calls) message["tool_calls"].push_back(CallJson(call));
    return message;
  }

  // `message` is a chat's message or a piece of one. A plain completion has only its content.
  Value Choice(const Value& message, const Outcome& outcome, const Value& finish_reason = nullptr) {
    Value choice = {{"index", usage.choices}};
    if (is_chat_) {
      choice[streams_ ? "delta" : "message"] = message;
    } else {
      choice["text"] = json::FindString(message, "content").value_or("");
    }
    Value& logprobs = choice["logprobs"];
    if (reported_ == 0) offset_ = prompt_characters_;
    for (; reported_ < outcome.log_probabilities.size(); ++reported_) {
      const std::span entries = outcome.log_probabilities[reported_];
      is_chat_ ? AddChatLogprobs(entries, logprobs) : AddTextLogprobs(entries, logprobs);
    }
    choice["finish_reason"] = finish_reason;
    return choice;
  }

  // A token that is only a part of a character is named by its bytes.
  Value Logprob(const LogProbability& entry) const {
    const std::string text = tokenizer_.Spell(entry.token);
    const std::vector<uint8_t> bytes(text.begin(), text.end());
    std::string escaped = "bytes:";
    for (const uint8_t byte : bytes) escaped += Format("\\x{:02x}", byte);
    return {{"token", IsUtf8(text) ? text : escaped},
            {"logprob", std::max(entry.value, kLeastLogprob)},
            {"bytes", bytes}};
  }

  // Of `entries`, the first is the token that was written, and the rest are the likeliest.
  void AddChatLogprobs(std::span<const LogProbability> entries, Value& logprobs) const {
    Value& top = logprobs["content"].emplace_back(Logprob(entries[0]))["top_logprobs"];
    top = Value::array();
    for (const LogProbability& entry : entries.subspan(1)) top.push_back(Logprob(entry));
  }

  void AddTextLogprobs(std::span<const LogProbability> entries, Value& logprobs) {
    Value top;
    for (const LogProbability& entry : entries) {
      Value each = Logprob(entry);
      top.emplace(each["token"].get<std::string>(), std::move(each["logprob"]));
    }
    logprobs["tokens"].push_back(top.begin().key());
    logprobs["token_logprobs"].push_back(top.front());
    logprobs["top_logprobs"].push_back(top);
    logprobs["text_offset"].push_back(offset_);
    offset_ += CountCharacters(tokenizer_.Decode(entries[0].token, false));
  }

  void Event(const Value& choice) {
    Value chunk = envelope_;
    chunk["choices"].push_back(choice);
    Data(chunk);
  }

  void Data(const Value& data) { Stream("data: " + json::Dump(data) + "\n\n"); }

  // The status line waits for the first output, so that an error before it can set the status.
  void Stream(std::string_view text) {
    if (!streams_) return;
    if (!connection->has_begun()) {
      connection->Begin({Status::ok, "text/event-stream; charset=utf-8", ""});
    }
    connection->Write(text);
  }

  const Tokenizer& tokenizer_;
  bool is_chat_ = !request.messages.empty();
  size_t prompt_characters_ = CountCharacters(request.text);
  bool streams_;
  bool includes_usage_;
  Value envelope_;

  // Of the current choice.
  std::string thinking_;
  bool has_opened_ = false;
  size_t reported_ = 0;  // Tokens whose log probabilities are out.
  size_t offset_ = 0;    // In characters, from the prompt's start.
};

// Another site's page can post a form or plain text unasked, but not JSON.
void RequireJson(const HttpRequest& request) {
  const std::string type = Lowercase(Field(request.headers, "content-type"));
  if (type.substr(0, type.find_first_of("; \t")) == "application/json") return;
  throw HttpError(Status::unsupported_media_type, "the Content-Type must be application/json");
}

std::unique_ptr<Responder> Handle(const ServerOptions& options, const Tokenizer& tokenizer,
                                  uint64_t started, const HttpRequest& request,
                                  const std::shared_ptr<Connection>& connection) {
  if (const bool is_chat = request.path == "/v1/chat/completions";
      is_chat || request.path == "/v1/completions") {
    RequireMethod(request, "POST");
    RequireJson(request);
    return std::make_unique<ApiResponder>(
        ReadCompletionRequest(request.body, is_chat, options.defaults, tokenizer), connection,
        options.model_name, tokenizer);
  }

  Value body = {
      {"id", options.model_name}, {"object", "model"}, {"created", started}, {"owned_by", "ullm"}};
  if (request.path == "/v1/models") {
    body = {{"object", "list"}, {"data", Value::array({body})}};
  } else if (request.path == "/health") {
    body = {{"status", "ok"}};
  } else if (request.path != "/v1/models/" + options.model_name) {
    throw HttpError(Status::not_found,
                    Format("there is nothing at {}; the routes are /v1/chat/completions, "
                           "/v1/completions, /v1/models, /health and /",
                           Quote(request.path)));
  }
  RequireMethod(request, "GET, HEAD");
  connection->Send(JsonResponse(body));
  return nullptr;
}

}  // namespace

Route ApiRoute(const ServerOptions& options, const Tokenizer& tokenizer) {
  return std::bind_front(Handle, options, std::cref(tokenizer), platform::UnixSeconds());
}

HttpResponse ApiRefusal(const HttpError& error) {
  return error.Response(JsonResponse(ErrorBody(error)));
}

}  // namespace ullm::server
