#include "tools/server/http/event_loop.h"

#include <algorithm>
#include <new>

namespace ullm::server {
namespace {

constexpr size_t kAcceptsPerTurn = 64;

// One request in a turn, so that a client that sends many cannot hold up the others.
void Serve(const std::shared_ptr<Connection>& connection, const platform::PollEntry& ready,
           Handler& handler) {
  try {
    connection->Transfer(ready);
    if (const auto request = connection->NextRequest()) handler.Handle(*request, connection);
  } catch (const HttpError& error) {
    connection->Send(handler.Refusal(error));
  } catch (const std::bad_alloc&) {
    connection->Close();
  }
}

}  // namespace

void EventLoop::Turn(double seconds, Handler& handler) {
  std::erase_if(connections_, [](const auto& connection) { return connection->is_closed(); });
  std::vector<platform::PollEntry> entries;
  for (const auto& connection : connections_) {
    entries.push_back(connection->Interest());
    if (connection->has_unread_request()) seconds = 0;
  }
  entries.push_back(
      {.handle = listener_, .wants_read = platform::MonotonicSeconds() >= accepts_from_});
  platform::Poll(entries, seconds);

  const double now = platform::MonotonicSeconds();
  for (size_t i = 0; i < connections_.size(); ++i) {
    Serve(connections_[i], entries[i], handler);
    connections_[i]->CloseIfExpired(now);
  }
  if (entries.back().readable) AcceptNew(handler);
}

void EventLoop::AcceptNew(Handler& handler) {
  for (size_t i = 0; i < kAcceptsPerTurn; ++i) {
    std::optional<platform::Handle> socket;
    try {
      socket = platform::Accept(listener_);
    } catch (const platform::SystemError&) {
      // The process is out of handles. If none can be freed, the listener stays ready, so pause.
      if (!CloseLongestWaiting()) accepts_from_ = platform::MonotonicSeconds() + 1;
    }
    if (!socket) return;
    std::erase_if(connections_, [](const auto& connection) { return connection->is_closed(); });
    if (connections_.size() >= kMaxConnections) CloseLongestWaiting();
    connections_.push_back(std::make_shared<Connection>(*socket));
    Serve(connections_.back(), {.handle = *socket, .readable = true}, handler);
  }
}

// Slow and silent clients make room for new ones. One that waits for a reply is never closed.
bool EventLoop::CloseLongestWaiting() {
  Connection* longest = nullptr;
  for (const auto& connection : connections_) {
    if (connection->is_responding() || connection->is_closed()) continue;
    if (longest == nullptr || connection->waiting_since() < longest->waiting_since()) {
      longest = connection.get();
    }
  }
  if (longest != nullptr) longest->Close();
  return longest != nullptr;
}

}  // namespace ullm::server
