// Who may use the server.
#include <algorithm>
#include <array>
#include <boost/beast/core/detail/base64.hpp>

#include "tools/server/http.h"
#include "ullm/base/error.h"

namespace ullm::server {
namespace {

// Names that public DNS cannot give out.
bool IsLocalNetworkName(std::string_view name) {
  constexpr std::array kSuffixes = {".local", ".home.arpa", ".internal", ".lan"};
  return name.find('.') == std::string_view::npos ||
         std::ranges::any_of(kSuffixes, [&](const char* suffix) { return name.ends_with(suffix); });
}

// Programs send "Bearer KEY". Browsers send "Basic", then NAME:KEY in base 64.
std::string KeyIn(std::string_view authorization) {
  const size_t space = authorization.find(' ');
  const size_t start = authorization.find_first_not_of(' ', space);
  if (start == std::string_view::npos) return "";
  const std::string scheme = Lowercase(authorization.substr(0, space));
  const std::string_view value = authorization.substr(start);
  if (scheme == "bearer") return std::string(value);
  if (scheme != "basic") return "";

  std::string pair(value.size(), '\0');
  pair.resize(boost::beast::detail::base64::decode(pair.data(), value.data(), value.size()).first);
  const size_t colon = pair.find(':');
  return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

}  // namespace

std::optional<uint32_t> ParseHost(std::string_view text) {
  if (text == "localhost") return kLoopbackHost;
  uint32_t host = 0;
  for (std::string_view rest = text; !rest.empty();) {
    host = host << 8 | ParseNumber<uint8_t>(TakeUntil('.', rest)).value_or(0);
  }
  // Only a well-formed address reads back the same.
  return FormatHost(host) == text ? std::optional(host) : std::nullopt;
}

std::string FormatHost(uint32_t host) {
  return Format("{}.{}.{}.{}", host >> 24, host >> 16 & 0xFF, host >> 8 & 0xFF, host & 0xFF);
}

std::string RandomId() {
  std::array<uint32_t, 4> words;
  platform::RandomBytes(std::as_writable_bytes(std::span(words)));
  return Format("{:08x}{:08x}{:08x}{:08x}", words[0], words[1], words[2], words[3]);
}

bool MatchesSecret(std::string_view given, std::string_view secret) {
  if (secret.empty()) return false;
  // Volatile keeps the compiler from leaving the loop early.
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<uint8_t>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

Fields AccessRules::CorsHeaders(const HttpRequest& request) const {
  const std::string origin(Field(request.headers, "origin"));
  const auto allows = [&](auto& each) { return each == "*" || each == Lowercase(origin); };
  if (origin.empty() || std::ranges::none_of(origins, allows)) return {};
  Fields headers = {{"Access-Control-Allow-Origin", origin}, {"Vary", "Origin"}};
  if (request.method != "OPTIONS") return headers;
  headers["Access-Control-Allow-Methods"] = "GET, HEAD, POST";
  headers["Access-Control-Allow-Headers"] =
      Field(request.headers, "access-control-request-headers");
  headers["Access-Control-Allow-Private-Network"] = "true";
  headers["Access-Control-Max-Age"] = "600";
  return headers;
}

void AccessRules::CheckSite(const HttpRequest& request, bool origin_is_allowed) const {
  const std::string authority = Lowercase(Field(request.headers, "host"));
  if (const std::string origin = Lowercase(Field(request.headers, "origin"));
      !origin_is_allowed && !origin.empty() && origin != "http://" + authority &&
      origin != "https://" + authority) {
    throw HttpError(Status::forbidden, Format("requests from another site's page ({}) are "
                                              "refused; --allow-origin opens the API to one",
                                              Quote(origin)));
  }

  // A site can point its own name at this machine, and its page then has the server's origin.
  // That page does not know the key, so with a key any name will do.
  const std::string name = authority.substr(0, authority.rfind(':'));
  if (!key.empty() || authority.empty() || ParseHost(name)) return;
  if (!IsLoopback(host) && IsLocalNetworkName(name)) return;
  throw HttpError(
      Status::forbidden,
      Format("the Host {} is refused; use the server's address, or give it a key", Quote(name)));
}

void AccessRules::CheckKey(const HttpRequest& request) const {
  if (key.empty() || MatchesSecret(KeyIn(Field(request.headers, "authorization")), key)) return;
  throw HttpError(Status::unauthorized,
                  "the API key is missing or wrong; send it as a bearer token, or in a browser as "
                  "the password with any name",
                  "", "invalid_api_key", {{"WWW-Authenticate", R"(Basic realm="ullm")"}});
}

}  // namespace ullm::server
