// One client's socket, and the requests and responses that take turns on it.

#ifndef TOOLS_SERVER_HTTP_CONNECTION_H_
#define TOOLS_SERVER_HTTP_CONNECTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "platform/sockets.h"
#include "tools/server/http/message.h"
#include "tools/server/http/request_parser.h"

namespace ullm::server {

// Nothing here blocks: output waits in a buffer until the client takes it.
class Connection {
 public:
  explicit Connection(platform::Handle socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { Close(); }

  // Each request gets one response: Send(), or Begin(), any number of Write() and End().
  void Send(const HttpResponse& response);
  void Begin(const HttpResponse& response);  // Its body is the first part.
  void Write(std::string_view part);
  void End();

  bool has_left() const { return phase_ == Phase::kClosed || has_hung_up_; }

  // The rest is for the event loop.
  platform::PollEntry Interest() const;
  void Transfer(const platform::PollEntry& ready);
  // The next request, once the last response is out. Throws an HttpError that must be answered.
  std::optional<HttpRequest> NextRequest();
  void CloseIfExpired(double now);
  void Close() noexcept;

  bool is_closed() const { return phase_ == Phase::kClosed; }
  bool is_responding() const { return phase_ == Phase::kResponding; }
  bool has_unread_request() const { return phase_ == Phase::kReading && has_new_input_; }
  double waiting_since() const { return waiting_since_; }

 private:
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

  platform::Handle socket_;
  Phase phase_ = Phase::kReading;
  double waiting_since_;
  RequestParser parser_;
  std::string input_;
  std::string output_;
  bool has_new_input_ = false;
  bool has_hung_up_ = false;

  // Of the current response.
  bool keep_alive_ = false;
  bool is_chunked_ = false;
  bool omits_body_ = false;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_HTTP_CONNECTION_H_
