// The server: its options, its routes, and the queue of requests that wait for the model.

#ifndef TOOLS_SERVER_SERVER_H_
#define TOOLS_SERVER_SERVER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tools/server/access.h"
#include "tools/server/connection.h"
#include "ullm/engine/engine.h"

namespace ullm::server {

// The other connections stay free for /health and for refusals.
inline constexpr size_t kMaxQueue = kMaxConnections - 32;

struct ServerOptions {
  std::string model_name;
  AccessRules access;
  Request defaults;
  size_t queue = 0;  // Requests that may wait while one is answered.
};

// There is one thread. It serves the connections between the model's passes.
[[noreturn]] void Serve(const ServerOptions& options, EventLoop& loop, Engine& engine);

// Writes the response to one request for text. Each route has a subclass.
class Responder {
 public:
  Responder(Request request,
            std::shared_ptr<Connection> connection);  // Gives it a date and a seed.
  virtual ~Responder() = default;

  const Request& request() const { return request_; }
  Connection& connection() const { return *connection_; }
  virtual bool IsAbandoned() const { return connection_->is_closed(); }

  virtual void OnQueued() {}
  virtual void OnWaiting() = 0;  // Every few seconds in the queue.
  virtual void OnPass(const Delta& delta, const Generation& generation) = 0;

  // One of these ends the response.
  virtual void Finish(const Outcome& outcome) = 0;
  virtual void Fail(const HttpError& error) = 0;

 private:
  Request request_;
  std::shared_ptr<Connection> connection_;
};

// A route responds at once, or returns a responder that will. It throws to refuse.
using Route = std::function<std::unique_ptr<Responder>(const HttpRequest&,
                                                       const std::shared_ptr<Connection>&)>;

// openai.cpp: the OpenAI routes, and /health.
Route ApiRoute(const ServerOptions& options);
HttpResponse ApiRefusal(const HttpError& error);

struct CompletionRequest {
  Request request;
  bool streams = false;
  bool includes_usage = false;
};

// Unknown members are ignored, and null is the default. Any fault is an HttpError that names the
// member, as is a member that would change the reply and is not served.
CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat,
                                        const Request& defaults);

// page.cpp: the chat page.
Route PageRoute(const ServerOptions& options);
HttpResponse PageRefusal(const HttpError& error);

// Text as HTML, with its lines and indentation. It follows the text `before`.
std::string Paragraphs(std::string_view text, std::string_view before = "");

}  // namespace ullm::server

#endif  // TOOLS_SERVER_SERVER_H_
