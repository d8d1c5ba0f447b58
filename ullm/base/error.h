#ifndef ULLM_BASE_ERROR_H_
#define ULLM_BASE_ERROR_H_

#include <fmt/core.h>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ullm {

// {fmt}'s engine is compiled once, in format.cpp, instead of in every file that has a message.
std::string FormatErased(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string Format(fmt::format_string<const Args&...> format, const Args&... arguments) {
  return FormatErased(format, fmt::make_format_args(arguments...));
}

template <class Items, class TextOf = std::identity>
std::string Joined(const Items& items, std::string_view separator, TextOf text_of = {}) {
  std::string text;
  for (std::string_view before; const auto& item : items) {
    text += Format("{}{}", std::exchange(before, separator), std::invoke(text_of, item));
  }
  return text;
}

// Empty unless all of `text` is a number that fits.
template <class T, class... Base>
std::optional<T> ParseNumber(std::string_view text, Base... base) {
  T number{};
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// "812 B", "1.8 MB", "4.2 GB".
std::string FormatBytes(uint64_t bytes);

// Text from a file, made safe for a message: quoted, cut short, and with control bytes escaped.
std::string Quote(std::string_view text);

enum class Fault : uint8_t {
  kArgument,     // The caller asked for something that makes no sense.
  kIo,           // The system could not read or write a file.
  kMalformed,    // A file is damaged, or is not what it should be.
  kUnsupported,  // A file is sound, but uses something that ullm cannot run.
  kMemory,       // There is not enough memory or address space.
  kContextFull,  // The tokens do not fit in the context.
  kNumeric,      // The model computed something that is not a number.
  kBuffer,       // A result needs more room than the caller gave it.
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

// Refuses a downloaded file whose fault a second download may mend.
template <class... Args>
[[noreturn]] void FailCorrupt(fmt::format_string<const Args&...> format, const Args&... arguments) {
  Fail(Fault::kMalformed, "{}; download it again", Format(format, arguments...));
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
