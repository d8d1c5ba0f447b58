// The server: its options, its routes, and the queue of requests that wait for the model.

#ifndef TOOLS_SERVER_SERVER_H_
#define TOOLS_SERVER_SERVER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/server/access.h"
#include "tools/server/connection.h"
#include "tools/server/engine_pool.h"

namespace ullm::server {

// The other connections stay free for /health and for refusals.
inline constexpr size_t kMaxQueue = kMaxConnections - 32;

struct ServerOptions {
  std::string model_name;
  AccessRules access;
  Task defaults;
  size_t queue = 0;  // Requests that may wait while one is answered.
};

// There is one thread. While the model works, the connections are served between its passes.
[[noreturn]] void Serve(const ServerOptions& options, EventLoop& loop, EnginePool& engines);

// Writes the response to one request for text. Each route has a subclass.
class Responder {
 public:
  Responder(Task task, std::shared_ptr<Connection> connection)
      : task_(std::move(task)), connection_(std::move(connection)) {}
  virtual ~Responder() = default;

  const Task& task() const { return task_; }
  Connection& connection() const { return *connection_; }
  virtual bool IsAbandoned() const { return connection_->is_closed(); }

  virtual void OnQueued() {}
  virtual void OnWaiting() = 0;  // Every few seconds in the queue.
  virtual void OnProgress(size_t done, size_t total) = 0;
  virtual void OnThinking(std::string_view text) = 0;
  virtual void OnText(std::string_view text) = 0;

  // One of these ends the response.
  virtual void Finish(const Outcome& outcome) = 0;
  virtual void Fail(const HttpError& error) = 0;

 private:
  Task task_;
  std::shared_ptr<Connection> connection_;
};

// A route responds at once, or returns a responder that will. It throws to refuse.
using Route = std::function<std::unique_ptr<Responder>(const HttpRequest&,
                                                       const std::shared_ptr<Connection>&)>;

// Layouts expect the roles to take turns, so a message joins the last one if their role is the
// same.
inline void AppendMessage(std::vector<Message>& messages, std::string_view role, std::string text) {
  if (!messages.empty() && messages.back().role == role) {
    messages.back().content.append("\n\n").append(text);
  } else {
    messages.push_back({std::string(role), std::move(text)});
  }
}

// openai.cpp: the OpenAI routes, and /health.
Route ApiRoute(const ServerOptions& options);
HttpResponse ApiRefusal(const HttpError& error);

struct CompletionRequest {
  Task task;
  bool streams = false;
  bool includes_usage = false;
};

// Unknown members are ignored, and null is the default. Any fault is an HttpError that names the
// member, as is a member that would change the reply and is not served.
CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat, const Task& defaults);

// page.cpp: the chat page.
Route PageRoute(const ServerOptions& options);
HttpResponse PageRefusal(const HttpError& error);

// Text as HTML, with its lines and indentation. It follows the text `before`.
std::string Paragraphs(std::string_view text, std::string_view before = "");

}  // namespace ullm::server

#endif  // TOOLS_SERVER_SERVER_H_
