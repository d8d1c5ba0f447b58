// The libFuzzer program: ullm_fuzz --target=NAME [libFuzzer's options] CORPUS...

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "tests/fuzz/targets.h"
#include "ullm/base/error.h"

namespace {

const ullm::fuzz::Target* chosen = nullptr;

}  // namespace

// libFuzzer leaves alone any argument that begins with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const ullm::fuzz::Target& target : ullm::fuzz::Targets()) {
    for (const char* argument : std::span(*arguments, *count)) {
      if (argument == ullm::Format("--target={}", target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr) return 0;
  std::fputs("ullm_fuzz: give --target=NAME, with a name from tests/fuzz/targets.cpp\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ullm::fuzz::Accepts(*chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}
