// TCP sockets, as in bsd/kern/uipc_syscalls.c, and the select() of bsd/kern/sys_generic.c.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

constexpr int kMaxFiles = 1024;
constexpr uint16_t kSizeAndFamily = 0x1002;  // How Darwin's sockaddr_in starts.

bool has_no_sigpipe[kMaxFiles];

Word WordOf(Word set, int file) { return set + file / 32 * sizeof(uint32_t); }

bool IsIn(Word set, int file) {
  return set != 0 && (Peek<uint32_t>(WordOf(set, file)) >> file % 32 & 1) != 0;
}

// Takes `file` out of the set unless it is ready. Returns whether it is still there.
bool KeepIf(bool is_ready, Word set, int file) {
  if (!IsIn(set, file)) return false;
  if (!is_ready) Poke(WordOf(set, file), Peek<uint32_t>(WordOf(set, file)) & ~(1U << file % 32));
  return is_ready;
}

// Whether a socket of the host's listens on exactly this address.
bool HasListener(const sockaddr_in& name) {
  FILE* table = fopen("/proc/net/tcp", "r");
  if (table == nullptr) Refuse("/proc/net/tcp cannot be read");
  // The table gives an address as a number in the host's byte order, which may not be ours.
  char big[40];
  char little[40];
  constexpr char kRow[] = "%08X:%04X 00000000:0000 0A";
  snprintf(big, sizeof big, kRow, name.sin_addr.s_addr, name.sin_port);
  snprintf(little, sizeof little, kRow, __builtin_bswap32(name.sin_addr.s_addr), name.sin_port);
  bool found = false;
  for (char line[256]; !found && fgets(line, sizeof line, table) != nullptr;) {
    found = strstr(line, big) != nullptr || strstr(line, little) != nullptr;
  }
  fclose(table);
  return found;
}

}  // namespace

Outcome Socket(Registers r) {
  if (r[3] != 2 || r[4] != 1 || r[5] != 0) Refuse("only TCP over IPv4 is served");
  return From(socket(AF_INET, SOCK_STREAM, 0));
}

Outcome Bind(Registers r) {
  if (r[5] != sizeof(sockaddr_in) || Peek<uint16_t>(r[4]) != kSizeAndFamily) return {EINVAL};
  if (Peek<uint64_t>(r[4] + 8) != 0) return {EADDRNOTAVAIL};
  auto name = Peek<sockaddr_in>(r[4]);
  name.sin_family = AF_INET;
  if (HasListener(name)) return {EADDRINUSE};
  return From(bind(Int(r[3]), reinterpret_cast<const sockaddr*>(&name), sizeof name));
}

Outcome SocketName(Registers r) {
  const Outcome outcome = From(getsockname(Int(r[3]), reinterpret_cast<sockaddr*>(r[4]),
                                           reinterpret_cast<socklen_t*>(r[5])));
  Poke(r[4], kSizeAndFamily);
  return outcome;
}

// Darwin passes O_NONBLOCK on to the new socket, but not SO_NOSIGPIPE.
Outcome Accept(Registers r) {
  if (r[4] != 0) Refuse("accept is served only without an address");
  if ((fcntl(Int(r[3]), F_GETFL) & O_NONBLOCK) == 0) Refuse("a blocking accept is not served");
  return From(accept4(Int(r[3]), nullptr, nullptr, SOCK_NONBLOCK));
}

Outcome SetSocketOption(Registers r) {
  constexpr Word kSocketLevel = 0xffff;
  const int file = Int(r[3]);
  if (r[7] != sizeof(int) || file >= kMaxFiles) return {EINVAL};
  const int value = Peek<int>(r[6]);
  if (r[4] == kSocketLevel && r[5] == 0x1022) {
    has_no_sigpipe[file] = value != 0;
    return {};
  }
  if (r[4] == kSocketLevel && r[5] == 4) {
    // Darwin's SO_REUSEADDR lets listeners share a port unless their addresses are the same, which
    // Bind() checks. Linux needs SO_REUSEPORT for that.
    setsockopt(file, SOL_SOCKET, SO_REUSEPORT, &value, sizeof value);
    return From(setsockopt(file, SOL_SOCKET, SO_REUSEADDR, &value, sizeof value));
  }
  if (r[4] != 6 || r[5] != 1) Refuse("socket option %#zx is not served", r[5]);
  return From(setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &value, sizeof value));
}

Outcome Select(Registers r) {
  const int count = Int(r[3]);
  if (count > kMaxFiles || r[6] != 0) Refuse("select is served only for reading and writing");
  timespec timeout{};
  if (r[7] != 0) {
    const auto seconds = Peek<intptr_t>(r[7]);
    const auto microseconds = Peek<uint32_t>(r[7] + sizeof(Word));
    if (seconds < 0 || seconds > 100'000'000 || microseconds >= 1'000'000) return {EINVAL};
    timeout.tv_sec = seconds;
    timeout.tv_nsec = static_cast<int32_t>(microseconds * 1000);
  }

  pollfd files[kMaxFiles];
  for (int file = 0; file < count; ++file) {
    const int events = (IsIn(r[4], file) ? POLLIN : 0) | (IsIn(r[5], file) ? POLLOUT : 0);
    files[file] = {events != 0 ? file : -1, static_cast<int16_t>(events), 0};
  }
  if (Wait(files, count, r[7] != 0 ? &timeout : nullptr, r) < 0) return {errno};
  Word ready = 0;
  for (int file = 0; file < count; ++file) {
    const int events = files[file].revents;
    if ((events & POLLNVAL) != 0) return {EBADF};
    ready += KeepIf((events & ~POLLOUT) != 0, r[4], file) ? 1 : 0;
    ready += KeepIf((events & ~POLLIN) != 0, r[5], file) ? 1 : 0;
  }
  return {0, ready};
}

ssize_t Write(int file, const void* bytes, size_t size) {
  const bool is_quiet = file >= 0 && file < kMaxFiles && has_no_sigpipe[file];
  return is_quiet ? send(file, bytes, size, MSG_NOSIGNAL) : write(file, bytes, size);
}

Outcome Close(int file) {
  if (file >= 0 && file < kMaxFiles) has_no_sigpipe[file] = false;
  return From(close(file));
}

}  // namespace loader
