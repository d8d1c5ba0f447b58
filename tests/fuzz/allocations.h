#ifndef TESTS_FUZZ_ALLOCATIONS_H_
#define TESTS_FUZZ_ALLOCATIONS_H_

#include <cstddef>

namespace ullm::fuzz {

// The most that one call of operator new has asked for since this was last called.
size_t TakeLargestAllocation();

}  // namespace ullm::fuzz

#endif  // TESTS_FUZZ_ALLOCATIONS_H_
