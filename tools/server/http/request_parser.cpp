#include "tools/server/http/request_parser.h"

// The Mac OS X builds have no assert(), and the server has one thread.
#define BOOST_DISABLE_ASSERTS
#define BOOST_ASIO_DISABLE_THREADS
#include <boost/beast/http/basic_parser.hpp>
#include <utility>

#include "ullm/base/format.h"

namespace ullm::server {
namespace {

namespace http = boost::beast::http;
using BeastError = boost::beast::error_code;
using BeastText = boost::beast::string_view;

std::string_view View(BeastText text) { return {text.data(), text.size()}; }

[[noreturn]] void Refuse(const BeastError& error) {
  if (error == http::error::header_limit) {
    throw HttpError(Status::kHeadersTooLarge,
                    Format("the headers are over the limit of {} bytes", kMaxHeaderBytes));
  }
  if (error == http::error::body_limit) {
    throw HttpError(Status::kContentTooLarge,
                    Format("the body is over the limit of {} bytes", kMaxBodyBytes));
  }
  throw HttpError(Status::kBadRequest, "the request is not valid HTTP/1: " + error.message());
}

}  // namespace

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
    const size_t mark = target.find('?');
    request.method = View(method);
    request.path = View(target.substr(0, mark));
    if (mark != BeastText::npos) request.query = View(target.substr(mark + 1));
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
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}
RequestParser::~RequestParser() = default;

std::optional<HttpRequest> RequestParser::Parse(std::string& input) {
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
