// Who may use the server: holders of the key, and no other site's page unless it is allowed.

#ifndef TOOLS_SERVER_ACCESS_H_
#define TOOLS_SERVER_ACCESS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/sockets.h"
#include "tools/server/http.h"

namespace ullm::server {

using platform::kLoopbackHost;

// Four decimal numbers with dots, or "localhost".
std::optional<uint32_t> ParseHost(std::string_view text);
std::string FormatHost(uint32_t host);
constexpr bool IsLoopback(uint32_t host) { return host >> 24 == kLoopbackHost >> 24; }

// 128 random bits, in hexadecimal.
std::string RandomId();

// The time taken does not depend on which bytes match.
bool MatchesSecret(std::string_view given, std::string_view secret);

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

}  // namespace ullm::server

#endif  // TOOLS_SERVER_ACCESS_H_
