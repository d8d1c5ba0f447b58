// Loops that show how quickly this CPU runs the instructions that the AltiVec kernels depend on.
#ifndef TOOLS_ULLM_COMMANDS_VECTOR_LOOPS_H_
#define TOOLS_ULLM_COMMANDS_VECTOR_LOOPS_H_

#include <cstddef>

namespace ullm::cli {

inline constexpr size_t kInstructionsInATurn = 32;

struct VectorLoop {
  const char* name;
  void (*run)(size_t turns);
  double g5_cycles;  // For an instruction, in tools/measure/g5cost.cpp.
};

struct VectorLoops {
  VectorLoop loops[7];
  void (*dst)(const std::byte* first, size_t stride);  // A MemoryTimer::StreamHint.
};

// Only for a CPU with AltiVec. All zero in a build for another architecture.
extern const VectorLoops kVectorLoops;

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_VECTOR_LOOPS_H_
