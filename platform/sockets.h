// Non-blocking TCP over IPv4, for a server. Close() closes a socket. Nothing here raises SIGPIPE.
#ifndef PLATFORM_SOCKETS_H_
#define PLATFORM_SOCKETS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "platform/platform.h"

namespace ullm::platform {

// Both are plain numbers: 127.0.0.1 is 0x7f000001.
struct SocketAddress {
  uint32_t host = 0;
  uint16_t port = 0;
};

inline constexpr uint32_t kAnyHost = 0;
inline constexpr uint32_t kLoopbackHost = 0x7F000001;

// Port 0 takes a free port, which LocalAddress() then gives. Throws if another listener has the
// port.
Handle Listen(SocketAddress address);
SocketAddress LocalAddress(Handle socket);

// The next connection, with TCP_NODELAY set. Empty if none is waiting. Throws if the process has no
// free handles: Mac OS X allows 256 by default.
std::optional<Handle> Accept(Handle listener);

// Both return how many bytes were moved, which is 0 if the call would have blocked. Empty once the
// connection has failed or, for Receive(), the peer has finished sending. Sending no bytes tests
// the connection.
std::optional<size_t> Receive(Handle socket, std::span<std::byte> into);
std::optional<size_t> Send(Handle socket, std::span<const std::byte> bytes);

// The peer reads what was sent, then the end of the stream. Receive() still works.
void ShutdownSending(Handle socket) noexcept;

struct PollEntry {
  Handle handle;
  bool wants_read = false;
  bool wants_write = false;
  // Set by Poll(). A closed or failed connection is ready for whatever was wanted.
  bool readable = false;
  bool writable = false;
};

// Waits until an entry is ready, a signal is caught or `seconds` have passed. A negative time means
// no limit. Works on pipes and terminals too.
void Poll(std::span<PollEntry> entries, double seconds);

}  // namespace ullm::platform

#endif  // PLATFORM_SOCKETS_H_
