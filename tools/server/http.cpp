#include "tools/server/http.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::server {
namespace {

namespace http = boost::beast::http;
using BeastError = boost::beast::error_code;
using BeastText = boost::beast::string_view;

constexpr size_t kMaxFormFields = 32;

std::string_view View(BeastText text) { return {text.data(), text.size()}; }

[[noreturn]] void Refuse(const BeastError& error) {
  if (error == http::error::header_limit) {
    throw HttpError(Status::request_header_fields_too_large,
                    Format("the headers are over the limit of {} bytes", kMaxHeaderBytes));
  }
  if (error == http::error::body_limit) {
    throw HttpError(Status::payload_too_large,
                    Format("the body is over the limit of {} bytes", kMaxBodyBytes));
  }
  throw HttpError(Status::bad_request, "the request is not valid HTTP/1: " + error.message());
}

std::string PercentDecode(std::string_view text, char plus) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' && i + 2 < text.size()
                          ? ParseNumber<uint8_t>(text.substr(i + 1, 2), 16)
                          : std::nullopt;
    bytes += byte ? static_cast<char>(*byte) : text[i] == '+' ? plus : text[i];
    if (byte) i += 2;
  }
  return PrintableText(bytes);
}

}  // namespace

std::string_view TakeUntil(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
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
      Status::method_not_allowed,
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
    const std::string name = PercentDecode(TakeUntil('=', pair), ' ');
    fields[name] = PercentDecode(pair, ' ');
  }
  return fields;
}

class RequestParser::Beast : public http::basic_parser<true> {
 public:
  Beast() {
    header_limit(kMaxHeaderBytes);
    body_limit(kMaxBodyBytes);
  }

  HttpRequest request;
  size_t header_bytes = 0;
  bool expects_continue = false;

 private:
  void on_request_impl(http::verb, BeastText method, BeastText target, int version,
                       BeastError&) override {
    std::string_view rest = View(target);
    std::string_view path = TakeUntil('?', rest);
    // The absolute form, which a client sends to a proxy.
    if (const std::string url = Lowercase(path);
        url.starts_with("http://") || url.starts_with("https://")) {
      path.remove_prefix(path.find("//") + 2);
      authority_ = path.substr(0, path.find('/'));
      path = path == *authority_ ? "/" : path.substr(authority_->size());
    }
    request.method = View(method);
    request.path = PercentDecode(path, '+');
    request.query = rest;
    request.is_http_1_1 = version == 11;
  }

  void on_field_impl(http::field, BeastText name, BeastText value, BeastError&) override {
    if (is_header_done()) return;  // A trailer.
    const auto [entry, is_new] = request.headers.try_emplace(Lowercase(View(name)), View(value));
    if (!is_new) entry->second.append(", ").append(View(value));
  }

  void on_header_impl(BeastError& error) override {
    if (request.headers.contains("transfer-encoding") && !chunked()) {
      error = http::error::bad_transfer_encoding;
    }
    if ((request.is_http_1_1 && !request.headers.contains("host")) ||
        Field(request.headers, "host").find(',') != std::string_view::npos) {
      throw HttpError(Status::bad_request, "the request needs one Host header");
    }
    if (authority_) request.headers["host"] = *authority_;
    request.keep_alive = request.is_http_1_1 && keep_alive();
    expects_continue =
        request.is_http_1_1 && Lowercase(Field(request.headers, "expect")) == "100-continue";
  }

  size_t on_body_impl(BeastText body, BeastError&) override {
    request.body += View(body);
    return body.size();
  }

  size_t on_chunk_body_impl(uint64_t, BeastText body, BeastError& error) override {
    return on_body_impl(body, error);
  }

  void on_response_impl(int, BeastText, int, BeastError&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, BeastError&) override {}
  void on_chunk_header_impl(uint64_t, BeastText, BeastError&) override {}
  void on_finish_impl(BeastError&) override {}

  std::optional<std::string> authority_;
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}
RequestParser::~RequestParser() = default;

std::optional<HttpRequest> RequestParser::Parse(std::string& input) {
  // Some clients send an empty line after a body.
  if (!beast_->got_some()) input.erase(0, input.find_first_not_of("\r\n"));
  size_t used = 0;
  for (BeastError error; !error && used < input.size() && !beast_->is_done();) {
    const bool in_header = !beast_->is_header_done();
    const size_t size = beast_->put({input.data() + used, input.size() - used}, error);
    used += size;
    if (error && error != http::error::need_more) Refuse(error);

    // Beast limits the bytes of one call, but not a header that arrives in parts, nor a trailer.
    if (in_header) beast_->header_bytes += size;
    const size_t waiting = error ? input.size() - used : 0;
    if ((in_header ? beast_->header_bytes : 0) + waiting > kMaxHeaderBytes) {
      Refuse(http::error::header_limit);
    }
  }
  input.erase(0, used);
  if (!beast_->is_done()) return std::nullopt;
  return std::move(std::exchange(beast_, std::make_unique<Beast>())->request);
}

bool RequestParser::TakeExpectation() { return std::exchange(beast_->expects_continue, false); }

}  // namespace ullm::server
