#include "platform/macosx/kernel/errors.h"

#include "platform/platform.h"

namespace ullm::darwin {
namespace {

struct Description {
  int number;
  const char* text;
};

// Those that our calls on files and sockets can give.
constexpr Description kDescriptions[] = {
    {1, "Operation not permitted"},
    {2, "No such file or directory"},
    {kInterrupted, "Interrupted system call"},
    {5, "Input/output error"},
    {6, "Device not configured"},
    {9, "Bad file descriptor"},
    {12, "Cannot allocate memory"},
    {13, "Permission denied"},
    {14, "Bad address"},
    {16, "Resource busy"},
    {kFileExists, "File exists"},
    {18, "Cross-device link"},
    {19, "Operation not supported by device"},
    {20, "Not a directory"},
    {21, "Is a directory"},
    {kInvalidArgument, "Invalid argument"},
    {kTooManyFilesInSystem, "Too many open files in system"},
    {kTooManyFiles, "Too many open files"},
    {25, "Inappropriate ioctl for device"},
    {26, "Text file busy"},
    {27, "File too large"},
    {28, "No space left on device"},
    {29, "Illegal seek"},
    {30, "Read-only file system"},
    {31, "Too many links"},
    {32, "Broken pipe"},
    {kWouldBlock, "Resource temporarily unavailable"},
    {kNotSupported, "Operation not supported"},
    {48, "Address already in use"},
    {49, "Cannot assign requested address"},
    {54, "Connection reset by peer"},
    {55, "No buffer space available"},
    {57, "Socket is not connected"},
    {60, "Operation timed out"},
    {62, "Too many levels of symbolic links"},
    {63, "File name too long"},
    {66, "Directory not empty"},
    {69, "Disk quota exceeded"},
    {70, "Stale NFS file handle"},
    {83, "Device error"},
    {84, "Value too large to be stored in data type"},
    {92, "Illegal byte sequence"},
    {102, "Operation not supported on socket"},
};

}  // namespace

Word Check(Result result) {
  if (result.error == 0) return result.value;
  for (const Description& description : kDescriptions) {
    if (description.number == result.error) throw platform::SystemError(description.text);
  }
  throw platform::SystemError("Mac OS X error " + std::to_string(result.error));
}

}  // namespace ullm::darwin
