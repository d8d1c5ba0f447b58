// Serves many connections on one thread.

#ifndef TOOLS_SERVER_HTTP_EVENT_LOOP_H_
#define TOOLS_SERVER_HTTP_EVENT_LOOP_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "platform/sockets.h"
#include "tools/server/http/connection.h"

namespace ullm::server {

// Mac OS X gives a process 256 handles.
inline constexpr size_t kMaxConnections = 192;

class Handler {
 public:
  virtual ~Handler() = default;

  // Responds now, or keeps `connection` and responds later.
  virtual void Handle(const HttpRequest& request,
                      const std::shared_ptr<Connection>& connection) = 0;

  // The response to bytes that are no request.
  virtual HttpResponse Refusal(const HttpError& error) = 0;
};

class EventLoop {
 public:
  explicit EventLoop(platform::SocketAddress address) : listener_(platform::Listen(address)) {}
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop() { platform::Close(listener_); }

  platform::SocketAddress address() const { return platform::LocalAddress(listener_); }

  // Waits at most `seconds` for something to do, and does all that needs no waiting.
  void Turn(double seconds, Handler& handler);

 private:
  void AcceptNew(Handler& handler);
  bool CloseLongestWaiting();

  platform::Handle listener_;
  double accepts_from_ = 0;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_HTTP_EVENT_LOOP_H_
