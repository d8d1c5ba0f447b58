// HTTP/1: requests and responses as plain data, who may send them, and the loop that serves them.

#ifndef TOOLS_SERVER_HTTP_H_
#define TOOLS_SERVER_HTTP_H_

#include <boost/beast/http/status.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/file.h"

namespace ullm::server {

inline constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
inline constexpr size_t kMaxBodyBytes = size_t{1} << 20;

using Status = boost::beast::http::status;

inline std::string ReasonPhrase(Status status) { return std::string{obsolete_reason(status)}; }

// Headers, or the fields of a form.
using Fields = std::map<std::string, std::string, std::less<>>;

// Empty if there is no such field.
std::string_view Field(const Fields& fields, std::string_view name);

struct HttpRequest {
  std::string method;
  std::string path;  // Decoded.
  std::string query;
  Fields headers;  // Names are in lower case. Repeated headers are joined by commas.
  std::string body;
  bool is_http_1_1 = false;
  bool keep_alive = false;
};

struct HttpResponse {
  Status status = Status::ok;
  std::string_view content_type;
  std::string body;
  Fields headers = {};
};

// A request that is refused. `param` and `code` are the members of OpenAI's error object.
struct HttpError : std::runtime_error {
  HttpError(Status status, const std::string& message, std::string param = "",
            std::string_view code = "", Fields headers = {})
      : std::runtime_error(message),
        status(status),
        param(std::move(param)),
        code(code),
        headers(std::move(headers)) {}

  // `response` with this error's status and headers.
  HttpResponse Response(HttpResponse response) const;

  Status status;
  std::string param;
  std::string_view code;
  Fields headers;
};

// An HttpError unless the request's method is in `allowed`, a list such as "GET, HEAD".
void RequireMethod(const HttpRequest& request, std::string_view allowed);

// Removes and returns the text before the first `separator`, which is removed too.
std::string_view TakeUntil(char separator, std::string_view& text);

std::string Lowercase(std::string_view text);  // Of ASCII letters.

// Decodes application/x-www-form-urlencoded. Values become UTF-8 with no control characters but
// newline and tab, which also turns a browser's CR LF into LF.
Fields ParseForm(std::string_view text);

class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Consumes what it can of `input`, and returns a request once it is complete. A malformed or
  // oversized one is an HttpError, after which the parser cannot be used.
  std::optional<HttpRequest> Parse(std::string& input);

  // True once for each request whose client waits for "100 Continue" before it sends the body.
  bool TakeExpectation();

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

using platform::kLoopbackHost;

// Four decimal numbers with dots, or "localhost".
std::optional<uint32_t> ParseHost(std::string_view text);
std::string FormatHost(uint32_t host);
constexpr bool IsLoopback(uint32_t host) { return host >> 24 == kLoopbackHost >> 24; }

// 128 random bits, in hexadecimal.
std::string RandomId();

// The time taken does not depend on which bytes match.
bool MatchesSecret(std::string_view given, std::string_view secret);

// Holders of the key may use the server, and no other site's page unless it is allowed.
struct AccessRules {
  uint32_t host = kLoopbackHost;          // That the server listens on.
  std::string key;                        // Empty if none is needed.
  std::vector<std::string> origins = {};  // Whose pages may call the API. In lower case, or "*".

  // Empty unless the request comes from a page of one of `origins`.
  Fields CorsHeaders(const HttpRequest& request) const;

  // Both throw an HttpError to refuse.
  void CheckSite(const HttpRequest& request, bool origin_is_allowed = false) const;
  void CheckKey(const HttpRequest& request) const;
};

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

#endif  // TOOLS_SERVER_HTTP_H_
