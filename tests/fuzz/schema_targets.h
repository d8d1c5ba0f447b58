// The fuzzer's ways into patterns and tool calls. Each takes the path of its input.

#ifndef TESTS_FUZZ_SCHEMA_TARGETS_H_
#define TESTS_FUZZ_SCHEMA_TARGETS_H_

#include <string>

namespace ullm::fuzz {

void UsePattern(const std::string& path);    // A regular expression.
void UseToolCalls(const std::string& path);  // A list of tools, a form feed, and a model's reply.

}  // namespace ullm::fuzz

#endif  // TESTS_FUZZ_SCHEMA_TARGETS_H_
