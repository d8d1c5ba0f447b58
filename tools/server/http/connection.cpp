#include "tools/server/http/connection.h"

#include <array>
#include <utility>

#include "ullm/base/byte_order.h"
#include "ullm/base/format.h"

namespace ullm::server {
namespace {

// For a client to send a whole request, or to take a finished response.
constexpr double kPatienceSeconds = 60;
constexpr double kDrainSeconds = 5;
constexpr size_t kMaxUnsentBytes = size_t{4} << 20;
constexpr size_t kMaxUnparsedBytes = kMaxHeaderBytes + kMaxBodyBytes;

}  // namespace

Connection::Connection(platform::Handle socket)
    : socket_(socket), waiting_since_(platform::MonotonicSeconds()) {}

void Connection::Enter(Phase phase) {
  phase_ = phase;
  waiting_since_ = platform::MonotonicSeconds();
}

void Connection::Close() noexcept {
  if (std::exchange(phase_, Phase::kClosed) != Phase::kClosed) platform::Close(socket_);
}

void Connection::CloseIfExpired(double now) {
  const double limit = phase_ == Phase::kDraining ? kDrainSeconds : kPatienceSeconds;
  if (!is_responding() && now - waiting_since_ > limit) Close();
}

platform::PollEntry Connection::Interest() const {
  // Reading goes on during a response, to notice a client that leaves.
  const bool wants_read = !has_hung_up_ && input_.size() < kMaxUnparsedBytes;
  return {.handle = socket_, .wants_read = wants_read, .wants_write = !output_.empty()};
}

void Connection::Transfer(const platform::PollEntry& ready) {
  if (ready.readable) Receive();
  if (ready.writable) Flush();
}

void Connection::Receive() {
  std::array<std::byte, size_t{16} << 10> buffer;
  for (size_t total = 0; !is_closed() && input_.size() + total < kMaxUnparsedBytes;) {
    const std::optional<size_t> size = platform::Receive(socket_, buffer);
    has_hung_up_ = !size;
    if (has_hung_up_ && (is_responding() || phase_ == Phase::kDraining)) Close();
    has_new_input_ = true;
    if (size.value_or(0) == 0) return;
    if (phase_ == Phase::kDraining) {
      total += *size;
    } else {
      input_ += AsText(std::span(buffer).first(*size));
    }
  }
}

std::optional<HttpRequest> Connection::NextRequest() {
  if (!has_unread_request()) return std::nullopt;
  keep_alive_ = is_chunked_ = omits_body_ = false;
  std::optional<HttpRequest> request;
  try {
    request = parser_.Parse(input_);
  } catch (const HttpError&) {
    Enter(Phase::kResponding);
    throw;
  }
  input_.shrink_to_fit();
  has_new_input_ = request && (!input_.empty() || has_hung_up_);

  if (request) {
    Enter(Phase::kResponding);
    keep_alive_ = request->keep_alive;
    omits_body_ = request->method == "HEAD";
  } else if (has_hung_up_) {
    Close();
  } else if (parser_.TakeExpectation()) {
    output_ += "HTTP/1.1 100 Continue\r\n\r\n";
    Flush();
  }
  return request;
}

void Connection::WriteHead(const HttpResponse& response, std::string_view framing) {
  if (Field(response.headers, "Connection") == "close") keep_alive_ = false;
  Fields headers = response.headers;
  if (!keep_alive_) headers["Connection"] = "close";
  headers["Content-Type"] = response.content_type;
  headers["Cache-Control"] = "no-store";
  headers["X-Content-Type-Options"] = "nosniff";

  output_ += Format("HTTP/1.1 {} {}\r\n", static_cast<int>(response.status),
                    ReasonPhrase(response.status));
  for (const auto& [name, value] : headers) output_ += Format("{}: {}\r\n", name, value);
  is_chunked_ = keep_alive_ && framing.empty();
  output_.append(is_chunked_ ? "Transfer-Encoding: chunked\r\n" : framing).append("\r\n");
}

void Connection::Send(const HttpResponse& response) {
  WriteHead(response, Format("Content-Length: {}\r\n", response.body.size()));
  if (!omits_body_) output_ += response.body;
  End();
}

void Connection::Begin(const HttpResponse& response) {
  WriteHead(response, "");
  Write(response.body);
}

void Connection::Write(std::string_view part) {
  if (output_.size() > kMaxUnsentBytes) Close();
  if (is_closed()) return;
  output_ += is_chunked_ && !part.empty() ? Format("{:x}\r\n{}\r\n", part.size(), part) : part;
  Flush();
}

void Connection::End() {
  if (is_closed()) return;
  if (is_chunked_) output_ += "0\r\n\r\n";
  Enter(Phase::kFlushing);
  Flush();
}

void Connection::Flush() {
  if (is_closed()) return;
  const std::optional<size_t> size =
      output_.empty() ? 0 : platform::Send(socket_, AsBytes(output_));
  if (!size) return Close();
  output_.erase(0, *size);
  if (!output_.empty() || phase_ != Phase::kFlushing) return;

  output_.shrink_to_fit();
  if (keep_alive_) return Enter(Phase::kReading);
  if (has_hung_up_) return Close();
  platform::ShutdownSending(socket_);
  input_ = std::string();
  Enter(Phase::kDraining);
}

}  // namespace ullm::server
