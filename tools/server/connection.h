// Clients' sockets, and the event loop that serves them all on one thread.

#ifndef TOOLS_SERVER_CONNECTION_H_
#define TOOLS_SERVER_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/sockets.h"
#include "tools/server/http.h"
#include "ullm/base/file.h"

namespace ullm::server {

// Mac OS X gives a process 256 handles.
inline constexpr size_t kMaxConnections = 192;

// Nothing here blocks: output waits in a buffer until the client takes it.
class Connection {
 public:
  explicit Connection(platform::Handle socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { Close(); }

  // The next request, once the last response is out. Throws an HttpError that must be answered.
  std::optional<HttpRequest> NextRequest();

  // Each request gets one response: Send(), or Begin(), any number of Write() and End().
  void Send(const HttpResponse& response);
  void Begin(const HttpResponse& response);  // Its body is the first part.
  void Write(std::string_view part);
  void End();
  void Close() noexcept;

  // For the response to the current request, whatever that turns out to be.
  void AddHeaders(const Fields& headers) { headers_.insert(headers.begin(), headers.end()); }

  bool has_begun() const { return has_begun_; }
  bool is_closed() const { return phase_ == Phase::kClosed; }

 private:
  friend class EventLoop;

  enum class Phase : uint8_t {
    kReading,
    kResponding,
    kFlushing,
    // Closing a socket with unread input resets it, and the client may lose the response. So after
    // the last response, input is read and dropped until the client closes.
    kDraining,
    kClosed,
  };

  void Enter(Phase phase);
  void WriteHead(const HttpResponse& response, std::string_view framing);
  void Receive();
  void Flush();
  void CloseIfGone(double now);

  platform::Handle socket_;
  Phase phase_ = Phase::kReading;
  double waiting_since_;
  RequestParser parser_;
  std::string input_;
  std::string output_;
  bool has_new_input_ = false;
  bool has_hung_up_ = false;

  // Of the current response.
  Fields headers_;
  size_t probes_ = 0;  // Bytes of its status line that were sent early.
  bool has_begun_ = false;
  bool keep_alive_ = false;
  bool is_chunked_ = false;
  bool omits_body_ = false;
};

class EventLoop {
 public:
  // Takes the connection's next request, if any. Responds now, or keeps it and responds later.
  using Handler = std::function<void(const std::shared_ptr<Connection>&)>;

  explicit EventLoop(platform::SocketAddress address);

  platform::SocketAddress address() const { return platform::LocalAddress(listener_.get()); }

  // Waits at most `seconds` for something to do, and does all that needs no waiting.
  void Turn(double seconds, const Handler& handler);

 private:
  void AcceptNew(double now);
  bool MakeRoom(double now);

  UniqueHandle listener_;
  size_t capacity_;
  double accepts_from_ = 0;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_CONNECTION_H_
