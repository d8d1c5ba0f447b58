// The part of QEMU 7.2's plugin interface that we use, since Debian does not ship its header.
#ifndef TOOLS_MEASURE_QEMU_PLUGIN_H_
#define TOOLS_MEASURE_QEMU_PLUGIN_H_

#include <cstddef>
#include <cstdint>

extern "C" {
using PluginId = uint64_t;
struct Block;
struct Instruction;
void qemu_plugin_register_vcpu_init_cb(PluginId, void (*)(PluginId, unsigned));
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, Block*));
void qemu_plugin_register_vcpu_tb_exec_cb(Block*, void (*)(unsigned, void*), int flags, void*);
void qemu_plugin_register_vcpu_mem_cb(Instruction*, void (*)(unsigned, uint32_t, uint64_t, void*),
                                      int flags, int directions, void*);
void qemu_plugin_register_vcpu_syscall_ret_cb(PluginId,
                                              void (*)(PluginId, unsigned, int64_t, int64_t));
void qemu_plugin_register_atexit_cb(PluginId, void (*)(PluginId, void*), void*);
size_t qemu_plugin_tb_n_insns(const Block*);
Instruction* qemu_plugin_tb_get_insn(const Block*, size_t);
uint64_t qemu_plugin_tb_vaddr(const Block*);
const void* qemu_plugin_insn_data(const Instruction*);
bool qemu_plugin_mem_is_store(uint32_t access);

extern int qemu_plugin_version;
}

constexpr int kNoRegisters = 0;
constexpr int kLoadsAndStores = 3;

// The instruction of a big-endian guest, on a little-endian host.
inline uint32_t BigEndianWord(const Instruction* instruction) {
  return __builtin_bswap32(*static_cast<const uint32_t*>(qemu_plugin_insn_data(instruction)));
}

#endif  // TOOLS_MEASURE_QEMU_PLUGIN_H_
