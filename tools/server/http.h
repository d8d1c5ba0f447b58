// HTTP/1 requests and responses as plain data, and the parser of requests.

#ifndef TOOLS_SERVER_HTTP_H_
#define TOOLS_SERVER_HTTP_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ullm::server {

inline constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
inline constexpr size_t kMaxBodyBytes = size_t{1} << 20;

enum class Status : uint16_t {
  kOk = 200,
  kSeeOther = 303,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kContentTooLarge = 413,
  kUnsupportedMediaType = 415,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kUnavailable = 503,
};

std::string_view ReasonPhrase(Status status);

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
  Status status = Status::kOk;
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

}  // namespace ullm::server

#endif  // TOOLS_SERVER_HTTP_H_
