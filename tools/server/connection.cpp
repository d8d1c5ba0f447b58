// Connections, and the loop that serves them.
#include <algorithm>
#include <array>
#include <list>
#include <new>
#include <utility>

#include "tools/server/http.h"
#include "ullm/base/bytes.h"
#include "ullm/base/error.h"

namespace ullm::server {
namespace {

// For a client to send a whole request, or to take a finished response.
constexpr double kPatienceSeconds = 60;
constexpr double kDrainSeconds = 5;
constexpr double kEvictableSeconds = 1;  // Idle for this long, a connection may make room.
constexpr double kAcceptPauseSeconds = 0.05;
constexpr std::string_view kStatusLineStart = "HTTP/1.1 ";
constexpr size_t kMaxUnsentBytes = size_t{4} << 20;
constexpr size_t kMaxUnparsedBytes = kMaxHeaderBytes + kMaxBodyBytes;

// Leaves a few handles for the files that answering a request opens.
size_t CountConnectionsAllowed() {
  constexpr size_t kSpare = 4;
  size_t count = 0;
  try {
    for (std::list<UniqueHandle> handles; count < kMaxConnections + kSpare; ++count) {
      handles.emplace_back(platform::OpenForReading("/dev/null"));
    }
  } catch (const platform::SystemError&) {
    if (count <= kSpare) throw;
  }
  return count - kSpare;
}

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

// A client that has left and one that has only finished sending look the same until they are sent a
// byte, which the first answers with a reset. So the bytes that begin every response go out early,
// at doubling intervals, and an empty write reports the reset.
void Connection::CloseIfGone(double now) {
  const double waited = now - waiting_since_;
  if (phase_ != Phase::kResponding) {
    if (waited > (phase_ == Phase::kDraining ? kDrainSeconds : kPatienceSeconds)) Close();
  } else if (has_hung_up_) {
    if (!has_begun_ && probes_ < kStatusLineStart.size() && waited + 2 > 1 << probes_) {
      output_ += kStatusLineStart[probes_++];
      Flush();
    }
    if (!is_closed() && !platform::Send(socket_, {})) Close();
  }
}

void Connection::Receive() {
  std::array<std::byte, size_t{16} << 10> buffer;
  for (size_t total = 0; !is_closed() && input_.size() + total < kMaxUnparsedBytes;) {
    const std::optional<size_t> size = platform::Receive(socket_, buffer);
    has_hung_up_ = !size;
    if (has_hung_up_ && phase_ == Phase::kDraining) Close();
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
  if (phase_ != Phase::kReading || !has_new_input_) return std::nullopt;
  probes_ = 0;
  has_begun_ = keep_alive_ = is_chunked_ = omits_body_ = false;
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
  AddHeaders(response.headers);
  Fields headers = std::exchange(headers_, {});
  if (!keep_alive_) headers["Connection"] = "close";
  headers["Content-Type"] = response.content_type;
  headers["Cache-Control"] = "no-store";
  headers["X-Content-Type-Options"] = "nosniff";

  has_begun_ = true;
  output_ += Format("{}{} {}\r\n", kStatusLineStart.substr(probes_),
                    static_cast<int>(response.status), ReasonPhrase(response.status));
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

EventLoop::EventLoop(platform::SocketAddress address)
    : listener_(platform::Listen(address)), capacity_(CountConnectionsAllowed()) {}

void EventLoop::Turn(double seconds, const Handler& handler) {
  std::erase_if(connections_, [](const auto& connection) { return connection->is_closed(); });
  std::vector<platform::PollEntry> entries;
  for (const auto& each : connections_) {
    // Reading goes on during a response, to notice a client that leaves.
    const bool wants_read = !each->has_hung_up_ && each->input_.size() < kMaxUnparsedBytes;
    entries.push_back({each->socket_, wants_read, !each->output_.empty()});
    if (each->phase_ == Connection::Phase::kReading && each->has_new_input_) seconds = 0;
  }
  const bool accepts = platform::MonotonicSeconds() >= accepts_from_;
  entries.push_back({.handle = listener_.get(), .wants_read = accepts});
  platform::Poll(entries, accepts ? seconds : std::min(seconds, kAcceptPauseSeconds));

  // One request of each in a turn, so that a client that sends many cannot hold up the others.
  const double now = platform::MonotonicSeconds();
  const size_t polled = connections_.size();
  if (entries.back().readable) AcceptNew(now);
  for (size_t i = 0; i < connections_.size(); ++i) {
    try {
      if (i >= polled || entries[i].readable) connections_[i]->Receive();
      connections_[i]->Flush();
      handler(connections_[i]);
      connections_[i]->CloseIfGone(now);
    } catch (const std::bad_alloc&) {
      connections_[i]->Close();
    }
  }
}

// Clients for which there is no room wait in the system's backlog. The listener then stays ready,
// so it is left out for a while.
void EventLoop::AcceptNew(double now) {
  try {
    if (connections_.size() < capacity_ || MakeRoom(now)) {
      do {
        const std::optional<platform::Handle> socket = platform::Accept(listener_.get());
        if (!socket) return;
        connections_.push_back(std::make_shared<Connection>(*socket));
      } while (connections_.size() < capacity_);
      return;
    }
  } catch (const platform::SystemError&) {
    MakeRoom(now);  // The whole system is out of handles.
  }
  accepts_from_ = now + kAcceptPauseSeconds;
}

// Closes the connection that has been idle longest. One that waits for a reply is never closed.
bool EventLoop::MakeRoom(double now) {
  const auto idle_time = [&](const auto& each) {
    return each->phase_ == Connection::Phase::kResponding ? 0 : now - each->waiting_since_;
  };
  const auto longest = std::ranges::max_element(connections_, {}, idle_time);
  if (longest == connections_.end() || idle_time(*longest) < kEvictableSeconds) return false;
  (*longest)->Close();
  return true;
}

}  // namespace ullm::server
