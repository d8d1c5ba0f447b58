// The vector set for POWER7 and later: unaligned loads, and 64 registers for the float work.
#include "ullm/kernels/sets.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

inline U8 LoadUnaligned(const std::byte* at, const std::byte* /*twin*/) {
  return vec_vsx_ld(0, Raw(at));
}

// Loads runs of vectors, and rearranges each by `pattern`.
class RunLoader {
 public:
  RunLoader(const std::byte* /*twin*/, U8 pattern) : pattern_(pattern) {}

  template <size_t kCount>
  void Load(const std::byte* at, U8 (&vectors)[kCount]) const {
    for (size_t i = 0; i < kCount; ++i) {
      const U8 bytes = LoadUnaligned(at + 16 * i, at);
      vectors[i] = vec_perm(bytes, bytes, pattern_);
    }
  }

 private:
  U8 pattern_;
};

// These cores follow a dozen streams by themselves.
constexpr bool kNeedsPrefetch = false;

}  // namespace
}  // namespace ullm

#include "ullm/kernels/vector/table.h"

constinit const ullm::Kernels ullm::kVsxKernels = MakeTable("vsx");
