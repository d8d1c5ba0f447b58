#include "platform/sockets.h"

#include <algorithm>
#include <array>
#include <vector>

#include "platform/macosx/kernel.h"

namespace ullm::platform {
namespace {

constexpr uint8_t kInternet = 2;

// sockaddr_in. The network's byte order is this CPU's.
struct InternetAddress {
  uint8_t size = sizeof(InternetAddress);
  uint8_t family = kInternet;
  uint16_t port = 0;
  uint32_t host = 0;
  std::array<uint8_t, 8> padding{};  // bind() compares it.
};

struct Option {
  int level;
  int name;
};

constexpr Option kReuseAddress = {0xffff, 4};
constexpr Option kNoSigPipe = {0xffff, 0x1022};
constexpr Option kNoDelay = {6, 1};

bool Enable(Handle socket, Option option) {
  const int on = 1;
  return Call(Bsd::kSetSockOpt, socket, option.level, option.name, &on, sizeof on).error == 0;
}

std::optional<size_t> Transferred(Result result) {
  if (result.error == 0) return result.value;
  if (result.error == kWouldBlock || result.error == kInterrupted) return 0;
  return std::nullopt;
}

// An fd_set of any size.
class HandleSet {
 public:
  explicit HandleSet(int count) : words_(static_cast<size_t>(count) / 32 + 1) {}

  void Add(Handle handle) { words_[handle / 32] |= 1U << handle % 32; }
  bool Has(Handle handle) const { return (words_[handle / 32] >> handle % 32 & 1) != 0; }
  uint32_t* data() { return words_.data(); }

 private:
  std::vector<uint32_t> words_;
};

// SO_REUSEADDR lets a server restart while its old connections are in TIME_WAIT.
Handle Bind(SocketAddress address) {
  constexpr int kStream = 1;
  const auto socket = static_cast<Handle>(Check(Call(Bsd::kSocket, kInternet, kStream)));
  if (address.port != 0) Enable(socket, kReuseAddress);
  const InternetAddress name = {.port = address.port, .host = address.host};
  const Result result = Call(Bsd::kBind, socket, &name, sizeof name);
  if (result.error != 0) Close(socket);
  Check(result);
  return socket;
}

}  // namespace

Handle Listen(SocketAddress address) {
  constexpr int kLargestBacklog = 128;
  // With SO_REUSEADDR only the very same address conflicts, so try the one that overlaps too.
  Close(Bind({address.host == kAnyHost ? kLoopbackHost : kAnyHost, address.port}));
  const Handle listener = Bind(address);
  Result result = SetNonBlocking(listener);
  if (result.error == 0) result = Call(Bsd::kListen, listener, kLargestBacklog);
  if (result.error != 0) Close(listener);
  Check(result);
  return listener;
}

SocketAddress LocalAddress(Handle socket) {
  InternetAddress name;
  uint32_t size = sizeof name;
  Check(Call(Bsd::kGetSockName, socket, &name, &size));
  return {name.host, name.port};
}

std::optional<Handle> Accept(Handle listener) {
  const Result result = Call(Bsd::kAccept, listener);
  if (result.error == kTooManyFiles || result.error == kTooManyFilesInSystem) {
    Check(result);
  }
  if (result.error != 0) return std::nullopt;
  // The socket inherits O_NONBLOCK. An option fails only if the peer has reset the connection.
  const auto socket = static_cast<Handle>(result.value);
  if (Enable(socket, kNoSigPipe) && Enable(socket, kNoDelay)) return socket;
  Close(socket);
  return std::nullopt;
}

std::optional<size_t> Receive(Handle socket, std::span<std::byte> into) {
  const Result result = Call(Bsd::kRead, socket, into.data(), into.size());
  if (result.error == 0 && result.value == 0 && !into.empty()) return std::nullopt;
  return Transferred(result);
}

std::optional<size_t> Send(Handle socket, std::span<const std::byte> bytes) {
  return Transferred(Call(Bsd::kWrite, socket, bytes.data(), bytes.size()));
}

void ShutdownSending(Handle socket) noexcept {
  constexpr int kSending = 1;
  Call(Bsd::kShutdown, socket, kSending);
}

// select(), because poll() fails on terminals.
void Poll(std::span<PollEntry> entries, double seconds) {
  int count = 0;
  for (const PollEntry& entry : entries) count = std::max(count, entry.handle + 1);
  HandleSet reading(count);
  HandleSet writing(count);
  for (const PollEntry& entry : entries) {
    if (entry.wants_read) reading.Add(entry.handle);
    if (entry.wants_write) writing.Add(entry.handle);
  }
  const auto whole = static_cast<intptr_t>(seconds);
  const struct {
    intptr_t seconds;
    int32_t microseconds;
  } timeout = {whole, static_cast<int32_t>((seconds - static_cast<double>(whole)) * 1e6)};
  const Result result = Call(Bsd::kSelect, count, reading.data(), writing.data(), nullptr,
                             seconds < 0 ? nullptr : &timeout);
  if (result.error != kInterrupted) Check(result);
  for (PollEntry& entry : entries) {
    entry.readable = result.value > 0 && entry.wants_read && reading.Has(entry.handle);
    entry.writable = result.value > 0 && entry.wants_write && writing.Has(entry.handle);
  }
}

}  // namespace ullm::platform
