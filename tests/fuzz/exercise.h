// Whatever loads must work. These put it to use, and throw std::logic_error at a broken promise.
#ifndef TESTS_FUZZ_EXERCISE_H_
#define TESTS_FUZZ_EXERCISE_H_

#include <stdexcept>
#include <string>
#include <string_view>

#include "ullm/formats/checkpoint.h"

namespace ullm::fuzz {

inline void Require(bool kept, std::string_view promise) {
  if (!kept) throw std::logic_error("broken promise: " + std::string(promise));
}

// Whether `text` is UTF-8 with no control characters but newline and tab.
bool IsSafeToShow(std::string_view text);

// Encodes, decodes and lays out a chat.
void Exercise(const Vocabulary& vocabulary);

// Runs a batch and a token on every kernel set, and converts the model.
void Exercise(Checkpoint checkpoint);

}  // namespace ullm::fuzz

#endif  // TESTS_FUZZ_EXERCISE_H_
