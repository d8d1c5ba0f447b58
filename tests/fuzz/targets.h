// The ways in for bytes that nobody has vouched for. libFuzzer and the tests share them.
#ifndef TESTS_FUZZ_TARGETS_H_
#define TESTS_FUZZ_TARGETS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ullm::fuzz {

struct Target {
  std::string_view name;
  // An input is these files' contents with a form feed after each but the last. An empty part is a
  // missing file, unless it is the only one.
  std::vector<std::string_view> files;
  // Given the file, or the folder if there are several.
  void (*use)(const std::string& path);
};

std::span<const Target> Targets();

// Whether ullm took `input`, rather than refuse it. Throws if it did either wrongly.
bool Accepts(const Target& target, std::string_view input);

}  // namespace ullm::fuzz

#endif  // TESTS_FUZZ_TARGETS_H_
