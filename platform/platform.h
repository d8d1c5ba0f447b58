// The interface to the operating system. common/ implements it in POSIX calls, and
// posix/ and macosx/ each add their threads.
#ifndef PLATFORM_PLATFORM_H_
#define PLATFORM_PLATFORM_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ullm::platform {

// A failed system call. what() gives only the cause; the caller adds the file's name.
class SystemError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Files -------------------------------------------------------------------------------------------

using Handle = int;
inline constexpr Handle kStandardInput = 0;
inline constexpr Handle kStandardOutput = 1;
inline constexpr Handle kStandardError = 2;

enum class FileKind : uint8_t { kRegular, kFolder, kStream };

// Permission bits for a new file, before the umask is applied.
enum class Permissions : uint16_t { kDefault = 0666, kOwnerOnly = 0600 };

struct FileStatus {
  FileKind kind;
  uint64_t size;
  uint64_t device;  // With the inode, this tells whether two paths name one file.
  uint64_t inode;
  double modified;  // Seconds since 1970. HFS+ keeps whole seconds.
  uint32_t mode;    // The permission bits.
  uint32_t owner;
  uint32_t group;
};

// Follows symbolic links. Empty if the path does not exist or cannot be reached.
std::optional<FileStatus> Status(const std::string& path);
FileStatus Status(Handle file);

enum class OpenMode : uint8_t {
  kRead,
  kAppend,     // For writing. Creates the file if it is missing.
  kCreateNew,  // For writing. Fails if the file exists.
};

Handle Open(const std::string& path, OpenMode mode,
            Permissions permissions = Permissions::kDefault);
inline Handle OpenForReading(const std::string& path) { return Open(path, OpenMode::kRead); }
void Close(Handle file) noexcept;

// May give less than `into` holds, and gives 0 at the end of the file. A caught Ctrl-C that
// interrupts it is an error.
size_t Read(Handle file, std::span<std::byte> into);
void WriteAll(Handle file, std::span<const std::byte> bytes);

void Truncate(Handle file, uint64_t size);
void Sync(Handle file);  // Also flushes the drive's cache. Accepts a folder.

// Takes an exclusive advisory lock until the file is closed. False if another handle holds it;
// true on a file system without locks.
bool TryLock(Handle file);

// Gives `file` the mode, group and owner of `original`, as far as the system allows.
void CopyPermissions(const FileStatus& original, Handle file) noexcept;

void Rename(const std::string& from, const std::string& to);
void Remove(const std::string& path) noexcept;

void CreateFolder(const std::string& path);  // Owner-only. Does nothing if `path` exists.
std::vector<std::string> ListFolder(const std::string& path);  // Unsorted, with "." and "..".
std::optional<std::string> ReadLink(const std::string& path);  // Empty unless `path` is a link.

// Pages -------------------------------------------------------------------------------------------

// Both return null on failure. New pages are zero, and take no memory until they are touched.
const std::byte* MapReadOnly(Handle file, size_t size) noexcept;
std::byte* AllocatePages(size_t size) noexcept;
void ReleasePages(const std::byte* pages, size_t size) noexcept;

// Hints about a mapped file: that all of it is about to be read, or that it need not stay resident.
void PrefetchMapping(const std::byte* pages, size_t size) noexcept;
void EvictMapping(const std::byte* pages, size_t size) noexcept;

// The machine -------------------------------------------------------------------------------------

struct CpuFeatures {
  bool altivec = false;
  bool vsx = false;
  bool avx2 = false;       // With FMA and F16C.
  size_t cache_line = 32;  // Bytes.
};

// What is unknown is empty or 0.
struct Hardware {
  std::string model;  // "PowerMac7,3"
  uint64_t hertz = 0;
  std::array<uint64_t, 3> cache_bytes = {};  // L1 data, L2 and L3.
};

#if defined(__powerpc__) || defined(__POWERPC__)
inline constexpr bool kIsPowerPc = true;
#else
inline constexpr bool kIsPowerPc = false;
#endif

CpuFeatures Features();
Hardware DescribeHardware();
int CpuCount();
std::string CpuName();
std::string SystemName();
uint64_t PhysicalMemory();  // Bytes, or 0 if unknown.

// The process -------------------------------------------------------------------------------------

double MonotonicSeconds();
uint64_t UnixSeconds();
int ProcessId();
uint64_t PeakMemory();  // Resident bytes, or 0 if unknown.
std::optional<std::string> Environment(const char* name);
void RandomBytes(std::span<std::byte> into);  // Unpredictable, so fit for secrets.

// Where programs keep a user's state, each in a subfolder: $XDG_STATE_HOME if it is set, otherwise
// ~/.local/state or, on Mac OS X, ~/Library/Application Support. It may not exist yet. Empty if
// HOME is not set.
std::optional<std::string> StateFolder();

// Signals. These are for programs: the library calls none of them. --------------------------------

// While this lives, the handlers of CleanUpOnSignals() remove the file. It installs none itself, so
// the library may use it.
class RemoveOnSignal {
 public:
  explicit RemoveOnSignal(const std::string& path);  // `path` must outlive this, unchanged.
  RemoveOnSignal(const RemoveOnSignal&) = delete;
  RemoveOnSignal& operator=(const RemoveOnSignal&) = delete;
  ~RemoveOnSignal();

 private:
  std::atomic<const std::string*>* entry_ = nullptr;
};

// From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT remove temporary files and restore the terminal
// before they end the process. A signal that is ignored, as under nohup, stays ignored.
// A write to a closed pipe, or past the file size limit, is a SystemError instead of a signal.
void CleanUpOnSignals();

// From now on Ctrl-C sets a flag instead of ending the process.
void CatchInterrupts();
bool TakeInterrupt();  // Returns the flag, and clears it.

// From now on Ctrl-C prints a newline on standard error and exits with 0. A blocking read needs
// this, because it would not notice a flag that was set just before it began.
void ExitOnInterrupt();

// If a mapped file shrinks while in use, writes `message` to standard error and exits with 1.
// `message` must live as long as the process.
void ExitOnLostMapping(std::string_view message);

// The terminal on standard input, for one thread of a program -------------------------------------

bool IsTerminal(Handle file);

struct WindowSize {
  size_t rows = 0;  // Both are 0 if unknown.
  size_t columns = 0;
};

WindowSize TerminalSize(Handle terminal);

// The most bytes that a line can hold outside raw mode, counting its newline.
size_t CanonicalLineLimit();

// While this lives, keys arrive at once, unechoed and untranslated: Return is "\r", and Ctrl-C the
// byte 3. Pastes are bracketed. Output still turns "\n" into "\r\n". The terminal is restored by
// the destructor, by every exit that a signal causes, and from Ctrl-Z until the process is in the
// foreground again. Keys typed ahead are kept. Only one may exist at a time.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();
};

enum class TerminalEvent : uint8_t {
  kTimeout,
  kInput,        // Read(kStandardInput) will not block. It may report the end of input.
  kInterrupted,  // TakeInterrupt() would return true.
  kResized,      // In raw mode only.
  kResumed,      // In raw mode only: the process was stopped, so the line must be drawn again.
};

// Waits at most `seconds`, or without limit if that is negative. Input may be a pipe or a file too.
TerminalEvent WaitForInput(double seconds);

// Threads -----------------------------------------------------------------------------------------

// Starts workers until there are `wanted` threads, counting the caller. Returns how many there are.
int StartThreads(int wanted);

using PartFunction = void (*)(const void* context, int part);
void RunParts(int parts, PartFunction function, const void* context);

template <class Body>
void CallPart(const void* body, int part) {
  (*static_cast<const Body*>(body))(part);
}

// Calls body(0) to body(parts - 1) and waits for them all. They may all run on the calling thread,
// so parts must not wait for each other. `body` must not throw. Thread-safe.
template <class Body>
void parallel_for(int parts, const Body& body) {
  if (parts == 1) return body(0);
  RunParts(parts, CallPart<Body>, &body);
}

// Non-blocking TCP over IPv4. Close() closes a socket. Nothing here raises SIGPIPE. ---------------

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

#endif  // PLATFORM_PLATFORM_H_
