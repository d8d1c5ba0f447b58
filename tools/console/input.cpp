#include "tools/console/input.h"

#include <array>
#include <bit>

#include "ullm/base/byte_order.h"
#include "ullm/base/error.h"

namespace ullm::cli {

void AppendChecked(std::string& text, std::string_view more, const SizeCheck& check) {
  const size_t before = text.size();
  text += more;
  if (check && std::bit_floor(text.size()) > before) check(text);
}

bool ReadMore(platform::Handle file, std::string_view name, std::string& text,
              const SizeCheck& check) {
  std::array<std::byte, 16384> chunk;
  size_t count = 0;
  try {
    count = platform::Read(file, chunk);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot read it: {}", name, error.what());
  }
  AppendChecked(text, AsText(std::span(chunk).first(count)), check);
  return count > 0;
}

}  // namespace ullm::cli
