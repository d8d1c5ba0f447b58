// The vector set for a G4 or G5, which can load only aligned vectors.
#include "ullm/kernels/sets.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// Loads a vector from `at + step`, and rearranges it by `pattern`. One vperm both aligns
// and rearranges, so a foreign byte order costs nothing. Every `at` must be as misaligned as
// `twin`, and every step a multiple of 16.
class Loader {
 public:
  // As lvsl, except that an aligned address takes its second vector whole instead of its first.
  explicit Loader(const std::byte* twin)
      : control_(vec_lvsr(-reinterpret_cast<intptr_t>(twin), Raw(nullptr))) {}
  Loader(const std::byte* twin, U8 pattern) : Loader(twin) {
    control_ = vec_perm(control_, control_, pattern);
  }

  // The second load is of the last of the `length` bytes wanted, so nothing past them is touched.
  // The first may as well be of the byte before `at`, or of two before if `at` is even: such a
  // `lead` lets neighbouring fields share a load.
  U8 Load(const std::byte* at, size_t step, size_t lead, size_t length) const {
    return vec_perm(LoadAligned<U8>(at - lead, step), LoadAligned<U8>(at + length - 1, step),
                    control_);
  }

  // A vector that begins with the four bytes at `at`.
  static U8 LoadWord(const std::byte* at) { return Loader(at).Load(at, 0, 0, 4); }

  // For an address that is aligned.
  static U8 LoadPlain(const void* at, size_t step) { return LoadAligned<U8>(at, step); }

 private:
  U8 control_;
};

constexpr bool kNeedsPrefetch = true;

}  // namespace
}  // namespace ullm

// These are written for any Loader.
#include "ullm/kernels/vector/attend.h"
#include "ullm/kernels/vector/float_product.h"
// The table names what they define.
#include "ullm/kernels/table.h"

constinit const ullm::Kernels ullm::kAltivecKernels = MakeTable("altivec");
