// TCP sockets over IPv4.
#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "platform/common/posix.h"

namespace ullm::platform {
namespace {

using boost::endian::native_to_big;  // Which is its own inverse.

bool Enable(Handle socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket, level, option, &on, socklen_t{sizeof on}) == 0;
}

[[noreturn]] void CloseAndThrow(Handle socket, int error) {
  close(socket);
  errno = error;
  ThrowErrno();
}

Handle Prepare(Handle socket) {
  if (socket >= FD_SETSIZE) CloseAndThrow(socket, EMFILE);
  if (fcntl(socket, F_SETFL, O_NONBLOCK) != 0) CloseAndThrow(socket, errno);
  return socket;
}

std::optional<size_t> Transferred(ssize_t count) {
  if (count >= 0) return static_cast<size_t>(count);
  if (errno == EAGAIN || errno == EINTR) return 0;
  return std::nullopt;
}

// SO_REUSEADDR lets a server restart while its old connections are in TIME_WAIT.
Handle Bind(SocketAddress address) {
  const Handle bound = Prepare(Check(socket(AF_INET, SOCK_STREAM, 0)));
  if (address.port != 0) Enable(bound, SOL_SOCKET, SO_REUSEADDR);
  sockaddr_in name{};
  name.sin_family = AF_INET;
  name.sin_port = native_to_big(address.port);
  name.sin_addr.s_addr = native_to_big(address.host);
  if (bind(bound, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) {
    CloseAndThrow(bound, errno);
  }
  return bound;
}

}  // namespace

Handle Listen(SocketAddress address) {
  // With BSD's SO_REUSEADDR only the very same address conflicts, so try the one that overlaps too.
  if (kIsDarwin) close(Bind({address.host == kAnyHost ? kLoopbackHost : kAnyHost, address.port}));
  const Handle listener = Bind(address);
  if (listen(listener, SOMAXCONN) != 0) CloseAndThrow(listener, errno);
  return listener;
}

SocketAddress LocalAddress(Handle socket) {
  sockaddr_in name{};
  socklen_t size = sizeof name;
  Check(getsockname(socket, reinterpret_cast<sockaddr*>(&name), &size));
  return {native_to_big(name.sin_addr.s_addr), native_to_big(name.sin_port)};
}

std::optional<Handle> Accept(Handle listener) {
  const Handle socket = accept(listener, nullptr, nullptr);
  if (socket < 0) {
    if (errno == EMFILE || errno == ENFILE) ThrowErrno();
    return std::nullopt;  // Other errors belong to a connection that has already ended.
  }
#ifdef ULLM_DARWIN
  // An option fails only if the peer has reset the connection.
  if (!Enable(socket, SOL_SOCKET, SO_NOSIGPIPE)) return Close(socket), std::nullopt;
#endif
  Enable(socket, IPPROTO_TCP, TCP_NODELAY);
  return Prepare(socket);
}

std::optional<size_t> Receive(Handle socket, std::span<std::byte> into) {
  const ssize_t count = read(socket, into.data(), into.size());
  return count == 0 && !into.empty() ? std::nullopt : Transferred(count);
}

std::optional<size_t> Send(Handle socket, std::span<const std::byte> bytes) {
#ifdef ULLM_DARWIN
  return Transferred(write(socket, bytes.data(), bytes.size()));
#else
  return Transferred(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
#endif
}

void ShutdownSending(Handle socket) noexcept { shutdown(socket, SHUT_WR); }

// select(), because Darwin's poll() fails on terminals.
void Poll(std::span<PollEntry> entries, double seconds) {
  fd_set reading{};
  fd_set writing{};
  int count = 0;
  for (const PollEntry& entry : entries) {
    if (entry.handle >= FD_SETSIZE) throw SystemError("Too many open files");
    if (entry.wants_read) FD_SET(entry.handle, &reading);
    if (entry.wants_write) FD_SET(entry.handle, &writing);
    count = std::max(count, entry.handle + 1);
  }
  timeval timeout{};
  timeout.tv_sec = static_cast<time_t>(seconds);
  timeout.tv_usec = static_cast<int32_t>((seconds - static_cast<double>(timeout.tv_sec)) * 1e6);
  const int ready = select(count, &reading, &writing, nullptr, seconds < 0 ? nullptr : &timeout);
  if (ready < 0 && errno != EINTR) ThrowErrno();
  for (PollEntry& entry : entries) {
    entry.readable = ready > 0 && entry.wants_read && FD_ISSET(entry.handle, &reading);
    entry.writable = ready > 0 && entry.wants_write && FD_ISSET(entry.handle, &writing);
  }
}

}  // namespace ullm::platform
