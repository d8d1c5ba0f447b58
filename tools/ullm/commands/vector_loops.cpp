// Compiled with -maltivec. Like a kernel set, it must export nothing but its table.
#include "tools/ullm/commands/vector_loops.h"

#if defined(__ALTIVEC__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#include <altivec.h>

#include <cstdint>

namespace ullm::cli {
namespace {

using Vector = __vector unsigned char;

enum class Instruction : uint8_t { kVmsummbm, kVmaddfp, kVperm };
using enum Instruction;

// An instruction waits for the one `kChains` before it. So one chain shows the latency, and many
// show the throughput.
template <size_t kChains, Instruction kEven, Instruction kOdd = kEven>
void Run(size_t turns) {
  Vector chains[kChains] = {};
  const Vector zero = {};
  for (; turns > 0; --turns) {
#pragma GCC unroll 32
    for (size_t i = 0; i < kInstructionsInATurn; ++i) {
      Vector& chain = chains[i % kChains];
      const Instruction next = i % 2 == 0 ? kEven : kOdd;
      if (next == kVmsummbm) asm volatile("vmsummbm %0, %1, %1, %0" : "+v"(chain) : "v"(zero));
      if (next == kVmaddfp) asm volatile("vmaddfp %0, %1, %1, %0" : "+v"(chain) : "v"(zero));
      if (next == kVperm) asm volatile("vperm %0, %0, %1, %1" : "+v"(chain) : "v"(zero));
    }
  }
}

void StartStreams(const std::byte* first, size_t stride) {
  constexpr int kOneBlockOf512Bytes = 1 << 16 | 512;
  const auto* at = reinterpret_cast<const unsigned char*>(first);
  vec_dst(at, kOneBlockOf512Bytes, 0);
  vec_dst(at + stride, kOneBlockOf512Bytes, 1);
  vec_dst(at + 2 * stride, kOneBlockOf512Bytes, 2);
  vec_dst(at + 3 * stride, kOneBlockOf512Bytes, 3);
}

}  // namespace

constinit const VectorLoops kVectorLoops = {
    {{"vmsummbm, dependent", Run<1, kVmsummbm>, 5},
     {"vmsummbm, independent", Run<16, kVmsummbm>, 1},
     {"vmaddfp, dependent", Run<1, kVmaddfp>, 8},
     {"vmaddfp, independent", Run<16, kVmaddfp>, 1},
     {"vperm, dependent", Run<1, kVperm>, 2},
     {"vperm, independent", Run<16, kVperm>, 1},
     {"vmsummbm and vperm in turn", Run<16, kVmsummbm, kVperm>, 0.5}},
    StartStreams};

}  // namespace ullm::cli
#else
constinit const ullm::cli::VectorLoops ullm::cli::kVectorLoops = {};
#endif
