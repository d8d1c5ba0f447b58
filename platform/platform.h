// All that ullm asks of an operating system. Each folder beside this file implements it once.
#ifndef PLATFORM_PLATFORM_H_
#define PLATFORM_PLATFORM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ullm::platform {

// A call that the system refused. what() is the bare cause; the caller knows which file it was.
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

struct FileStatus {
  FileKind kind;
  uint64_t size;
  uint64_t device;  // With the inode, this tells whether two paths name one file.
  uint64_t inode;
};

// Empty if nothing can be seen at `path`.
std::optional<FileStatus> Status(const std::string& path);
FileStatus Status(Handle file);

Handle OpenForReading(const std::string& path);
Handle CreateNew(const std::string& path);  // Fails if `path` exists.
void Close(Handle file) noexcept;

// Returns 0 at the end of the file. A wait that a caught Ctrl-C cuts short is an error.
size_t Read(Handle file, std::span<std::byte> into);
void WriteAll(Handle file, std::span<const std::byte> bytes);
void Sync(Handle file);

void Rename(const std::string& from, const std::string& to);
void Remove(const std::string& path) noexcept;

// Pages -------------------------------------------------------------------------------------------

// Both return null on failure. Fresh pages are zero, and take no memory until they are touched.
const std::byte* MapReadOnly(Handle file, size_t size) noexcept;
std::byte* AllocatePages(size_t size) noexcept;
void ReleasePages(const std::byte* pages, size_t size) noexcept;

// A hint that what MapReadOnly returned need not stay resident. It is read again if it is touched.
void EvictMapping(const std::byte* pages, size_t size) noexcept;

// The machine -------------------------------------------------------------------------------------

struct CpuFeatures {
  bool altivec = false;
  bool vsx = false;
  bool avx2 = false;       // With FMA and F16C.
  size_t cache_line = 32;  // Bytes.
};

CpuFeatures Features();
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

// The terminal and signals. These are for programs: the library calls none of them. ---------------

bool IsTerminal(Handle file);
int TerminalColumns(Handle file);  // 0 if unknown.

// From now on Ctrl-C raises a flag instead of ending the process.
void CatchInterrupts();
bool TakeInterrupt();  // Returns the flag, and lowers it.

// From now on Ctrl-C ends the line on standard error and exits with 0. A prompt needs this: a flag
// that is raised just before a read, or on another thread, would leave the read waiting.
void ExitOnInterrupt();

// Makes a write to a closed pipe, or past the file size limit, a SystemError instead of a signal.
void ReportWriteFailures();

// When a mapped file has shrunk under us, writes `message` to standard error and exits with 1.
// `message` must live as long as the process.
void ExitOnLostMapping(std::string_view message);

// Threads -----------------------------------------------------------------------------------------

// Readies up to `wanted` threads, the caller among them, and returns how many there are.
int StartThreads(int wanted);

using PartFunction = void (*)(const void* context, int part);
void RunParts(int parts, PartFunction function, const void* context);

// Calls body(0) to body(parts - 1), at once as far as there are threads, and waits for them all.
// `body` must not throw. Any number of threads may be in here at the same time.
template <class Body>
void parallel_for(int parts, const Body& body) {
  if (parts == 1) return body(0);
  RunParts(
      parts, [](const void* context, int part) { (*static_cast<const Body*>(context))(part); },
      &body);
}

}  // namespace ullm::platform

#endif  // PLATFORM_PLATFORM_H_
