// The vector set for POWER7 and later, in either byte order: unaligned loads, and 64 registers for
// the float work.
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
    const U8 bytes = LoadPlain(at, step);
    return rearranges_ ? vec_perm(bytes, bytes, pattern_) : bytes;
  }

  // A vector that begins with the four bytes at `at`.
  static U8 LoadWord(const std::byte* at) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return vec_perm(LoadAligned<U8>(at, 0), LoadAligned<U8>(at, 3), vec_lvsl(0, Raw(at)));
#else
    uint32_t word = 0;
    __builtin_memcpy(&word, at, sizeof word);
    return As<U8>(Words(word));
#endif
  }

  static U8 LoadPlain(const void* at, size_t step) {
    const unsigned char* pinned = Pinned(at);
    if constexpr (!kBigEndian) return vec_vsx_ld(static_cast<ptrdiff_t>(step), pinned);
    // By hand, because for a POWER7 GCC would take an unaligned vector through integer registers.
    U8 bytes;
    asm("lxvw4x %x0, %1, %2" : "=wa"(bytes) : "b"(pinned), "r"(step), "m"(*pinned));
    return bytes;
  }

 private:
  U8 pattern_ = {};
  bool rearranges_ = false;
};

// These cores follow a dozen streams by themselves.
constexpr bool kNeedsPrefetch = false;

}  // namespace
}  // namespace ullm

// These are written for any Loader.
#include "ullm/kernels/vector/attend.h"
#include "ullm/kernels/vector/float_product.h"
// The table names what they define.
#include "ullm/kernels/table.h"

constinit const ullm::Kernels ullm::kVsxKernels = MakeTable("vsx");
