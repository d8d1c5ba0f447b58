#ifndef ULLM_BASE_ERROR_H_
#define ULLM_BASE_ERROR_H_

#include <cstdint>
#include <stdexcept>
#include <string>

#include "ullm/base/format.h"

namespace ullm {

enum class Fault : uint8_t {
  kArgument,     // The caller asked for something that makes no sense.
  kIo,           // The system could not read or write a file.
  kMalformed,    // A file is damaged, or is not what it should be.
  kUnsupported,  // A file is sound, but uses something that ullm cannot run.
  kMemory,       // There is not enough memory or address space.
  kContextFull,  // The tokens do not fit in the context.
  kNumeric,      // The model computed something that is not a number.
};

// A setting of the caller's that could remove the cause. Each front end has its own name for it.
enum class Setting : uint8_t { kNone, kTokenizer, kChatLayout, kContext };

// The one exception that ullm throws, besides std::bad_alloc. Its message is for the user: it
// names the file and the cause, and never a flag.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, Setting setting = Setting::kNone)
      : std::runtime_error(message), fault_(fault), setting_(setting) {}
  Fault fault() const { return fault_; }
  Setting setting() const { return setting_; }

 private:
  Fault fault_;
  Setting setting_;
};

template <class... Args>
[[noreturn]] void Fail(Fault fault, fmt::format_string<const Args&...> format,
                       const Args&... arguments) {
  throw Error(fault, FormatErased(format, fmt::make_format_args(arguments...)));
}

template <class... Args>
[[noreturn]] void Fail(Fault fault, Setting setting, fmt::format_string<const Args&...> format,
                       const Args&... arguments) {
  throw Error(fault, FormatErased(format, fmt::make_format_args(arguments...)), setting);
}

// Runs `work`, and puts the file's name before the message of any Error that comes out of it.
template <class Work>
auto InFile(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    Fail(error.fault(), error.setting(), "{}: {}", path, error.what());
  }
}

}  // namespace ullm

#endif  // ULLM_BASE_ERROR_H_
