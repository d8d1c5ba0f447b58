// The vector set for a G4 or G5, which can load only aligned vectors.
#include "ullm/kernels/sets.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// The second load is of the last byte wanted, so nothing past it is touched. `twin` is any address
// as misaligned as `at`; loads that name the same one share their lvsl.
inline U8 LoadUnaligned(const std::byte* at, const std::byte* twin) {
  return vec_perm(LoadAligned<U8>(at), LoadAligned<U8>(at + 15), vec_lvsl(0, Raw(twin)));
}

// Loads runs of vectors from addresses as misaligned as `twin`, and rearranges each by `pattern`.
// One vperm both aligns and rearranges, so a foreign byte order costs nothing.
class RunLoader {
 public:
  RunLoader(const std::byte* twin, U8 pattern) {
    // Counting 1 to 16 rather than 0 to 15 makes an aligned address take its second vector whole.
    const U8 shift = vec_add(vec_lvsl(-1, Raw(twin)), vec_splat_u8(1));
    control_ = vec_perm(shift, shift, pattern);
  }

  template <size_t kCount>
  void Load(const std::byte* at, U8 (&vectors)[kCount]) const {
    U8 previous = LoadAligned<U8>(at);
    for (size_t i = 0; i < kCount; ++i) {
      const U8 next = LoadAligned<U8>(at + 16 * i + 15);
      vectors[i] = vec_perm(previous, next, control_);
      previous = next;
    }
  }

 private:
  U8 control_;
};

constexpr bool kNeedsPrefetch = true;

}  // namespace
}  // namespace ullm

#include "ullm/kernels/vector/table.h"

constinit const ullm::Kernels ullm::kAltivecKernels = MakeTable("altivec");
