// The vector set for POWER7 and later: unaligned loads, and 64 registers for the float work.
#include "ullm/kernels/sets.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// Loads a vector from `at + step`, and rearranges it by `pattern`.
class Loader {
 public:
  explicit Loader(const std::byte* /*twin*/) {}
  Loader(const std::byte* /*twin*/, U8 pattern) : pattern_(pattern), rearranges_(true) {}

  U8 Load(const std::byte* at, size_t step, size_t /*lead*/, size_t /*length*/) const {
    const U8 bytes = vec_vsx_ld(static_cast<ptrdiff_t>(step), Pinned(at));
    return rearranges_ ? vec_perm(bytes, bytes, pattern_) : bytes;
  }

 private:
  U8 pattern_ = {};
  bool rearranges_ = false;
};

// These cores follow a dozen streams by themselves.
constexpr bool kNeedsPrefetch = false;

}  // namespace
}  // namespace ullm

#include "ullm/kernels/vector/table.h"

constinit const ullm::Kernels ullm::kVsxKernels = MakeTable("vsx");
