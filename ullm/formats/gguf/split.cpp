#include "ullm/formats/gguf/split.h"

#include <charconv>
#include <string_view>

#include "ullm/base/error.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/keys.h"

namespace ullm::gguf {
namespace {

constexpr size_t kMaxParts = 1024;

std::string Suffix(size_t number, size_t count) {
  return Format("-{:05}-of-{:05}.gguf", number, count);
}

size_t NumberAt(std::string_view text) {
  size_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

std::vector<std::string> PartPaths(const std::string& path) {
  const size_t suffix_size = Suffix(1, 1).size();
  if (path.size() < suffix_size) return {path};
  const std::string stem = path.substr(0, path.size() - suffix_size);
  const std::string_view suffix = std::string_view{path}.substr(stem.size());
  const size_t number = NumberAt(suffix.substr(1));
  const size_t count = NumberAt(suffix.substr(suffix.rfind('-') + 1));
  if (suffix != Suffix(number, count) || number < 1 || number > count || count > kMaxParts) {
    return {path};
  }
  std::vector<std::string> paths;
  for (size_t i = 1; i <= count; ++i) paths.push_back(stem + Suffix(i, count));
  return paths;
}

void RequirePart(Bytes part, size_t index, Bytes first) {
  if (!AsText(part).starts_with(kMagic)) RefuseWrongFile(part);
  const Container container(part);
  const Container head(first);
  const auto agrees = [&](std::string_view key) {
    return container.FindInteger(key) == head.FindInteger(key);
  };
  if (container.FindInteger(key::kSplitIndex) != static_cast<int64_t>(index) ||
      !agrees(key::kSplitCount) || !agrees(key::kSplitTensors) ||
      container.order() != head.order()) {
    Fail(Fault::kMalformed, "it is not part {} of this split GGUF; download it again", index + 1);
  }
  container.ReadTensors();
}

}  // namespace ullm::gguf
