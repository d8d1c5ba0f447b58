// For our programs, not the library: a waiting OpenMP thread spins for about a millisecond, which
// is longer than the gap between two tokens, and then sleeps. The user's own settings win.
#include <cstdlib>

// The priority puts this before the constructor of a libgomp that is linked statically.
[[gnu::constructor(101)]] static void LimitSpinning() {
  if (getenv("OMP_WAIT_POLICY") != nullptr) return;
#ifdef __x86_64__
  setenv("GOMP_SPINCOUNT", "25000", 0);  // Each turn has a slow `pause`.
#else
  setenv("GOMP_SPINCOUNT", "300000", 0);
#endif
  setenv("KMP_BLOCKTIME", "1", 0);  // Clang's runtime, in milliseconds.
}
