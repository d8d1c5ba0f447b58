// The routes, and the queue of requests that wait for the model.

#ifndef TOOLS_SERVER_SERVER_H_
#define TOOLS_SERVER_SERVER_H_

#include <cstddef>
#include <list>
#include <memory>
#include <string>

#include "tools/server/access.h"
#include "tools/server/engine_pool.h"
#include "tools/server/http/event_loop.h"
#include "tools/server/openai/api.h"
#include "tools/server/page/page.h"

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
class Server : private Handler {
 public:
  Server(const ServerOptions& options, EventLoop& loop, EnginePool& engines);

  [[noreturn]] void Run();

 private:
  void Handle(const HttpRequest& request, const std::shared_ptr<Connection>& connection) override;
  HttpResponse Refusal(const HttpError& error) override { return ErrorResponse(error); }
  std::unique_ptr<Job> Route(const HttpRequest& request,
                             const std::shared_ptr<Connection>& connection);
  void Poll(double seconds);
  void Answer(Job& job);

  ServerOptions options_;
  EventLoop& loop_;
  EnginePool& engines_;
  Api api_;
  Page page_;
  std::list<std::unique_ptr<Job>> jobs_;  // The first is being answered, or is about to be.
  double next_heartbeat_ = 0;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_SERVER_H_
