// The server: its options, its routes, and the queue of requests that wait for the model.

#ifndef TOOLS_SERVER_SERVER_H_
#define TOOLS_SERVER_SERVER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/server/http.h"
#include "ullm/engine/engine.h"

namespace ullm::server {

// The other connections stay free for /health and for refusals.
inline constexpr size_t kMaxQueue = kMaxConnections - 32;

struct ServerOptions {
  std::string model_name;
  AccessRules access;
  Request defaults;
  std::string prompt_cache;  // A path that the engine has loaded, or empty.
  size_t queue = 0;          // Requests that may wait while one is answered.
};

// There is one thread. It serves the connections between the model's passes. It prints `ready` once
// it has started.
[[noreturn]] void Serve(const ServerOptions& options, EventLoop& loop, Engine& engine,
                        std::string_view ready);

// A line on standard error. It is dropped if that is a full pipe, which would stop the server.
void Log(std::string_view line);

// Sums over the replies to one request. Its prompt is counted once.
struct Usage {
  size_t choices = 0;  // That are finished.
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t new_tokens = 0;
  Timing reading;
  Timing writing;
};

// Writes the response to one request for text. Each route has a subclass.
class Responder {
 public:
  // Gives the request its date, and a seed if it has none.
  Responder(Request wanted, std::shared_ptr<Connection> client, size_t count = 1);
  virtual ~Responder() = default;

  virtual bool IsAbandoned() const { return connection->is_closed(); }
  virtual void OnQueued() {}
  virtual void OnWaiting() = 0;  // Every few seconds in the queue.
  virtual void OnPass(const Delta& delta, const Generation& generation) = 0;

  // One of these ends the response.
  virtual void Finish() = 0;
  virtual void Fail(const HttpError& error) = 0;

  Request request;
  std::shared_ptr<Connection> connection;
  size_t choices;     // Replies that are wanted. Each takes the next seed.
  std::string route;  // For the log.
  Usage usage;
};

// A route responds at once, or returns a responder that will. It throws to refuse.
using Route = std::function<std::unique_ptr<Responder>(const HttpRequest&,
                                                       const std::shared_ptr<Connection>&)>;

// openai.cpp: the OpenAI routes, and /health.
Route ApiRoute(const ServerOptions& options, const Tokenizer& tokenizer);
HttpResponse ApiRefusal(const HttpError& error);

struct CompletionRequest {
  Request request;
  size_t choices = 1;
  bool streams = false;
  bool includes_usage = false;
};

// openai_request.cpp. Unknown members are ignored, and null is the default. Any fault is an
// HttpError that names the member, as is a member that would change the reply and is not served.
CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat,
                                        const Request& defaults, const Tokenizer& tokenizer);

// page.cpp: the chat page.
Route PageRoute(const ServerOptions& options);
HttpResponse PageRefusal(const HttpError& error);

// For an element's content, or an attribute in double quotes.
std::string Escape(std::string_view text);

// Keeps the lines and the indentation of `text`, which follows the character `last`.
std::string Paragraphs(std::string_view text, char last = '\n');

// Code blocks, lists, headings, emphasis and code spans, for a text that arrives in pieces. Text is
// held back only until its meaning is known, and the result does not depend on how it is split.
class Markdown {
 public:
  std::string Push(std::string_view text);
  std::string Finish();

 private:
  struct List {
    size_t indent;
    std::string_view tag;
  };

  bool BeginLine(std::string_view& line, bool is_whole);
  void CloseLists(size_t indent);
  void Inline(std::string_view& text, bool is_whole);

  std::string pending_;
  std::string html_;
  std::vector<List> lists_;
  std::string fence_;  // The line that opened the current code block, up to its last backtick.
  size_t breaks_ = 0;  // Newlines that become <br> if ordinary text follows.
  bool in_line_ = false;
  bool in_heading_ = false;
  char last_ = '\n';
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_SERVER_H_
