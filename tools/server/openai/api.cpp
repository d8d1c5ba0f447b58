#include "tools/server/openai/api.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "tools/server/access.h"
#include "tools/server/openai/request.h"
#include "ullm/base/format.h"
#include "ullm/formats/json/document.h"

namespace ullm::server {
namespace {

using json::Value;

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

class CompletionJob : public Job {
 public:
  CompletionJob(CompletionRequest request, std::shared_ptr<Connection> connection,
                const std::string& model_name)
      : Job(std::move(request.task), std::move(connection)),
        streams_(request.streams),
        includes_usage_(request.includes_usage) {
    const char* chat_object = streams_ ? "chat.completion.chunk" : "chat.completion";
    envelope_ = {{"id", (task().is_chat() ? "chatcmpl-" : "cmpl-") + RandomId()},
                 {"object", task().is_chat() ? chat_object : "text_completion"},
                 {"created", platform::UnixSeconds()},
                 {"model", model_name}};
  }

  void OnWaiting() override { Stream(": waiting\n\n"); }

  void OnProgress(size_t done, size_t total) override {
    Stream(done > 0 && done < total ? Format(": read {} of {} tokens\n\n", done, total) : "");
  }

  void OnThinking(std::string_view text) override {
    if (streams_) return Event(WithChoice({{"reasoning_content", text}}));
    thinking_ += text;
  }

  void OnText(std::string_view text) override {
    if (streams_) Event(WithChoice({{"content", text}}));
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
    if (!has_begun_) return connection().Send(ErrorResponse(error));
    Event(ErrorBody(error));
    connection().End();
  }

 private:
  // `message` is a chat's message or a part of one. A plain completion has only its content.
  Value WithChoice(const Value& message, const Value& finish_reason = nullptr) const {
    Value choice = {{"index", 0}};
    if (task().is_chat()) {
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
    if (!std::exchange(has_begun_, true)) {
      const Value opening = {{"role", kAssistantRole}, {"content", ""}};
      connection().Begin({Status::kOk, "text/event-stream; charset=utf-8",
                          task().is_chat() ? EventText(WithChoice(opening)) : ""});
    }
    connection().Write(text);
  }

  bool streams_;
  bool includes_usage_;
  bool has_begun_ = false;
  Value envelope_;
  std::string thinking_;
};

// Another site's page can post a form or plain text unasked, but not JSON.
void RequireJson(const HttpRequest& request) {
  const std::string type = Lowercase(Field(request.headers, "content-type"));
  if (type.substr(0, type.find_first_of("; \t")) == "application/json") return;
  throw HttpError(Status::kUnsupportedMediaType, "the Content-Type must be application/json");
}

}  // namespace

HttpResponse ErrorResponse(const HttpError& error) {
  return error.Response(JsonResponse(ErrorBody(error)));
}

Api::Api(std::string model_name, Task defaults)
    : model_name_(std::move(model_name)),
      defaults_(std::move(defaults)),
      started_(platform::UnixSeconds()) {}

std::unique_ptr<Job> Api::Handle(const HttpRequest& request,
                                 const std::shared_ptr<Connection>& connection) const {
  if (const bool is_chat = request.path == "/v1/chat/completions";
      is_chat || request.path == "/v1/completions") {
    RequireMethod(request, "POST");
    RequireJson(request);
    return std::make_unique<CompletionJob>(ReadCompletionRequest(request.body, is_chat, defaults_),
                                           connection, model_name_);
  }

  Value body = {
      {"id", model_name_}, {"object", "model"}, {"created", started_}, {"owned_by", "ullm"}};
  if (request.path == "/v1/models") {
    body = {{"object", "list"}, {"data", Value::array({body})}};
  } else if (request.path == "/health") {
    body = {{"status", "ok"}};
  } else if (request.path != "/v1/models/" + model_name_) {
    throw HttpError(Status::kNotFound,
                    Format("there is nothing at {}; the routes are /v1/chat/completions, "
                           "/v1/completions, /v1/models, /health and /",
                           Quote(request.path)));
  }
  RequireMethod(request, "GET, HEAD");
  connection->Send(JsonResponse(body));
  return nullptr;
}

}  // namespace ullm::server
