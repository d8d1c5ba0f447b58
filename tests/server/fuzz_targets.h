// The fuzzer's ways into the server and the JSON constraint. Each takes the path of its input.

#ifndef TESTS_SERVER_FUZZ_TARGETS_H_
#define TESTS_SERVER_FUZZ_TARGETS_H_

#include <string>

namespace ullm::fuzz {

void UseHttpRequest(const std::string& path);
void UseJsonSchema(const std::string& path);

}  // namespace ullm::fuzz

#endif  // TESTS_SERVER_FUZZ_TARGETS_H_
