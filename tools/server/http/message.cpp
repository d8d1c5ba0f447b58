#include "tools/server/http/message.h"

#include <algorithm>
#include <charconv>

#include "ullm/base/format.h"
#include "ullm/text/utf8.h"

namespace ullm::server {
namespace {

constexpr size_t kMaxFormFields = 32;

std::string PercentDecode(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16).ptr == &text[i + 1] + 2) {
      bytes += static_cast<char>(byte);
      i += 2;
    } else {
      bytes += text[i] == '+' ? ' ' : text[i];
    }
  }
  return PrintableText(bytes);
}

// Removes and returns the text before the first `separator`, which is removed too.
std::string_view TakeUntil(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace

std::string_view ReasonPhrase(Status status) {
  switch (status) {
    case Status::kOk:
      return "OK";
    case Status::kSeeOther:
      return "See Other";
    case Status::kBadRequest:
      return "Bad Request";
    case Status::kUnauthorized:
      return "Unauthorized";
    case Status::kForbidden:
      return "Forbidden";
    case Status::kNotFound:
      return "Not Found";
    case Status::kMethodNotAllowed:
      return "Method Not Allowed";
    case Status::kContentTooLarge:
      return "Content Too Large";
    case Status::kUnsupportedMediaType:
      return "Unsupported Media Type";
    case Status::kHeadersTooLarge:
      return "Request Header Fields Too Large";
    case Status::kUnavailable:
      return "Service Unavailable";
    case Status::kInternalError:
      break;
  }
  return "Internal Server Error";
}

std::string_view Field(const Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  return found == fields.end() ? std::string_view() : found->second;
}

HttpResponse HttpError::Response(HttpResponse response) const {
  response.status = status;
  response.headers.insert(headers.begin(), headers.end());
  return response;
}

void RequireMethod(const HttpRequest& request, std::string_view allowed) {
  if (Format(" {},", allowed).find(Format(" {},", request.method)) != std::string::npos) return;
  throw HttpError(
      Status::kMethodNotAllowed,
      Format("{} takes {}, not {}", Quote(request.path), allowed, Quote(request.method)), "", "",
      {{"Allow", std::string(allowed)}});
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

Fields ParseForm(std::string_view text) {
  Fields fields;
  for (size_t count = 0; !text.empty() && count < kMaxFormFields; ++count) {
    std::string_view pair = TakeUntil('&', text);
    const std::string name = PercentDecode(TakeUntil('=', pair));
    fields[name] = PercentDecode(pair);
  }
  return fields;
}

}  // namespace ullm::server
