// The conversions that nlohmann/json and {fmt} take from the C library, on <charconv>. They do only
// what those two need: parse JSON's numbers, and print padded integers.
#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

#include "platform/macosx/kernel.h"

namespace {

// Sets errno, and leaves `value` alone, if the number is out of range.
template <class T, class... Base>
bool Parse(std::string_view text, char** end, T& value, Base... base) {
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base...);
  if (end != nullptr) *end = const_cast<char*>(stop);
  if (error != std::errc::result_out_of_range) return true;
  errno = ERANGE;
  return false;
}

template <class T>
T ParseInteger(const char* text, char** end, int base) {
  T value = 0;
  if (Parse(text, end, value, base)) return value;
  return text[0] == '-' ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
}

// Whether a number that no double can hold is too large for one, rather than too small.
bool IsHuge(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const auto point = static_cast<int64_t>(std::min(digits.find('.'), digits.size()));
  const auto first_digit = static_cast<int64_t>(digits.find_first_of("123456789"));
  std::string_view exponent = number.substr(digits.size());
  exponent.remove_prefix(std::min(exponent.find_first_not_of("eE+"), exponent.size()));
  return ParseInteger<int64_t>(exponent.data(), nullptr, 10) > first_digit - point;
}

// Consumes a conversion such as "04x" or ".2X", which both pad with zeros, and prints by it.
std::string PrintInteger(std::string_view& format, unsigned value) {
  const size_t letter = format.find_first_not_of(".0123456789");
  const char kind = letter == std::string_view::npos ? '?' : format[letter];
  const bool pads_with_zeros = letter == 0 || format[0] == '0' || format[0] == '.';
  if (!pads_with_zeros || (kind != 'u' && kind != 'x' && kind != 'X')) {
    ullm::platform::Panic({"snprintf cannot print %", format});
  }
  size_t width = 0;
  if (letter > 0) std::from_chars(&format[1], &format[letter], width);
  format.remove_prefix(letter + 1);

  std::array<char, std::numeric_limits<unsigned>::digits10 + 1> buffer{};
  std::string digits(buffer.data(),
                     std::to_chars(buffer.begin(), buffer.end(), value, kind == 'u' ? 10 : 16).ptr);
  for (char& digit : digits) {
    if (kind == 'X' && digit >= 'a') digit -= 'a' - 'A';
  }
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

}  // namespace

extern "C" {

long long strtoll(const char* text, char** end, int base) noexcept {
  return ParseInteger<long long>(text, end, base);
}

unsigned long long strtoull(const char* text, char** end, int base) noexcept {
  return ParseInteger<unsigned long long>(text, end, base);
}

double strtod(const char* text, char** end) noexcept {
  double value = 0;
  char* stop = nullptr;
  if (!Parse(text, &stop, value)) {
    value = std::copysign(IsHuge({text, stop}) ? HUGE_VAL : 0.0, text[0] == '-' ? -1.0 : 1.0);
  }
  if (end != nullptr) *end = stop;
  return value;
}

lconv* localeconv() noexcept {
  static char point[] = ".";
  static char nothing[] = "";
  static lconv conventions = [] {
    lconv plain{};
    plain.decimal_point = point;
    plain.thousands_sep = nothing;
    return plain;
  }();
  return &conventions;
}

int snprintf(char* buffer, size_t capacity, const char* format, ...) noexcept {
  va_list values;
  va_start(values, format);
  std::string text;
  for (std::string_view rest = format; !rest.empty();) {
    const char next = rest.front();
    rest.remove_prefix(1);
    text += next == '%' ? PrintInteger(rest, va_arg(values, unsigned)) : std::string(1, next);
  }
  va_end(values);
  if (capacity > 0) buffer[text.copy(buffer, capacity - 1)] = 0;
  return static_cast<int>(text.size());
}

}  // extern "C"
