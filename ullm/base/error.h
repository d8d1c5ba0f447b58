#ifndef ULLM_BASE_ERROR_H_
#define ULLM_BASE_ERROR_H_

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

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
enum class Setting : uint8_t { kNone, kTokenizer, kChatTemplate, kContext };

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

// Arithmetic on sizes that came from a file.
inline uint64_t CheckedAdd(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    Fail(Fault::kMalformed, "a size of {} + {} overflows", a, b);
  }
  return sum;
}

inline uint64_t CheckedMultiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    Fail(Fault::kMalformed, "a size of {} x {} overflows", a, b);
  }
  return product;
}

// Narrows a count of bytes to what this process can address.
inline size_t CheckedSize(uint64_t bytes) {
  if (!std::in_range<size_t>(bytes)) {
    Fail(Fault::kMemory, "{} is too much for a 32-bit program; use the 64-bit build",
         FormatBytes(bytes));
  }
  return static_cast<size_t>(bytes);
}

constexpr size_t DivideUp(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t RoundUp(size_t value, size_t step) { return DivideUp(value, step) * step; }

}  // namespace ullm

#endif  // ULLM_BASE_ERROR_H_
