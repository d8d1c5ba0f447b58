// A QEMU plugin that counts each guest thread's instructions, for guests of any width. At exit it
// prints one line to standard error, with a number for each thread:
//
//   instructions: 1200345 800211
//
// With the argument `waiting=off`, spin loops are left out. They are known by what they do, so no
// symbols are needed: a short loop whose only access to memory is to read one address again and
// again is waiting for another thread to write it. A thread asleep in the kernel executes nothing.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "qemu_plugin.h"

int qemu_plugin_version = 1;

namespace {

constexpr unsigned kMostThreads = 1024;
constexpr uint64_t kLongestSpin = 16;  // Instructions in one turn of the loop.

// Only its own thread writes to one of these.
struct alignas(128) Thread {
  uint64_t executed;
  uint64_t waited;
  uint64_t last_read;    // The address of its last access, or 0 if that was a store.
  uint64_t last_access;  // What `executed` was then.
};

Thread threads[kMostThreads];
bool count_waiting = true;

void OnThread(PluginId /*id*/, unsigned index) {
  if (index < kMostThreads) return;
  std::fprintf(stderr, "cannot count more than %u threads\n", kMostThreads);
  std::abort();
}

void OnBlock(unsigned index, void* size) {
  threads[index].executed += reinterpret_cast<uintptr_t>(size);
}

void OnAccess(unsigned index, uint32_t access, uint64_t address, void* /*data*/) {
  Thread& thread = threads[index];
  const bool reads = !qemu_plugin_mem_is_store(access);
  const uint64_t turn = thread.executed - thread.last_access;
  if (reads && address == thread.last_read && turn <= kLongestSpin) thread.waited += turn;
  thread.last_read = reads ? address : 0;
  thread.last_access = thread.executed;
}

// QEMU reports no access for a prefetch, so a loop of them that reloads a spilled register would
// pass for a spin.
void OnPrefetch(unsigned index, void* /*data*/) { threads[index].last_read = 0; }

bool IsDcbt(uint32_t word) { return (word & 0xFC0007FE) == 0x7C00022C; }

void OnTranslate(PluginId /*id*/, Block* block) {
  const size_t size = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_cb(block, OnBlock, kNoRegisters, reinterpret_cast<void*>(size));
  if (count_waiting) return;
  for (size_t i = 0; i < size; ++i) {
    Instruction* instruction = qemu_plugin_tb_get_insn(block, i);
    qemu_plugin_register_vcpu_mem_cb(instruction, OnAccess, kNoRegisters, kLoadsAndStores, nullptr);
    if (IsDcbt(BigEndianWord(instruction))) {
      qemu_plugin_register_vcpu_tb_exec_cb(block, OnPrefetch, kNoRegisters, nullptr);
    }
  }
}

void OnExit(PluginId /*id*/, void* /*data*/) {
  std::fputs("\ninstructions:", stderr);
  for (const Thread& thread : threads) {
    if (thread.executed > 0) std::fprintf(stderr, " %" PRIu64, thread.executed - thread.waited);
  }
  std::fputs("\n", stderr);
}

}  // namespace

extern "C" int qemu_plugin_install(PluginId id, const void* /*info*/, int argc, char** argv) {
  for (int i = 0; i < argc; ++i) {
    if (std::strcmp(argv[i], "waiting=off") != 0) {
      std::fprintf(stderr, "'%s' is unknown; the only argument is waiting=off\n", argv[i]);
      return 1;
    }
    count_waiting = false;
  }
  qemu_plugin_register_vcpu_init_cb(id, OnThread);
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_atexit_cb(id, OnExit, nullptr);
  return 0;
}
