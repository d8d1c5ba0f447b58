// Reads HTTP/1 requests from a stream of bytes, with Boost.Beast's parser.

#ifndef TOOLS_SERVER_HTTP_REQUEST_PARSER_H_
#define TOOLS_SERVER_HTTP_REQUEST_PARSER_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "tools/server/http/message.h"

namespace ullm::server {

inline constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
inline constexpr size_t kMaxBodyBytes = size_t{1} << 20;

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

#endif  // TOOLS_SERVER_HTTP_REQUEST_PARSER_H_
