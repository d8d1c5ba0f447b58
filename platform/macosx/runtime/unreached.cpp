// from_chars shares an object file with std::pmr's pools, so the linker wants what they call.
// Nothing of ours uses those pools, or std::shared_mutex.
#include "platform/macosx/kernel/bsd.h"

extern "C" {

void Unreached() { ullm::darwin::Panic({"this build has no shared locks or thread keys"}); }

[[gnu::alias("Unreached")]] void pthread_getspecific();
[[gnu::alias("Unreached")]] void pthread_key_create();
[[gnu::alias("Unreached")]] void pthread_key_delete();
[[gnu::alias("Unreached")]] void pthread_rwlock_rdlock();
[[gnu::alias("Unreached")]] void pthread_rwlock_unlock();
[[gnu::alias("Unreached")]] void pthread_rwlock_wrlock();
[[gnu::alias("Unreached")]] void pthread_setspecific();

}  // extern "C"
