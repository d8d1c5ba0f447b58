// usage: loader CPU MAX_THREADS BINARY [ARGUMENT...]
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

Machine DescribeMachine(const char* cpu, const char* max_threads) {
  const bool is_g3 = strcmp(cpu, "750") == 0;
  const bool is_g5 = strcmp(cpu, "970") == 0;
  if (!is_g3 && !is_g5 && strcmp(cpu, "7447a") != 0) Refuse("the CPU must be 750, 7447a or 970");
  return {!is_g3, is_g5, atoi(max_threads)};
}

// As exec_copyout_strings does: argc, the arguments, the environment, and the program's path.
Word BuildStack(int argc, char** argv) {
  constexpr size_t kStackSize = size_t{8} << 20;
  void* stack = mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (stack == MAP_FAILED) Refuse("there is no room for a stack");
  mprotect(stack, kPageSize, PROT_NONE);

  size_t variables = 0;
  while (environ[variables] != nullptr) ++variables;
  // xnu aligns this only to a word, so it is never aligned to more.
  const Word size = (argc + variables + 5) * sizeof(Word);
  const Word start = (reinterpret_cast<Word>(stack) + kStackSize - size) / 16 * 16 - sizeof(Word);
  Poke<int32_t>(start, argc);
  auto* slot = reinterpret_cast<char**>(start) + 1;
  memcpy(slot, argv, argc * sizeof(Word));
  memcpy(slot + argc + 1, environ, variables * sizeof(Word));
  slot[argc + variables + 2] = argv[0];
  return start;
}

}  // namespace

void Refuse(const char* format, ...) {
  char message[256];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  dprintf(STDERR_FILENO, "loader: %s\n", message);
  _exit(125);
}

}  // namespace loader

int main(int argc, char** argv) {
  using loader::Refuse;
  if (argc < 4) Refuse("start me through tests/macosx/run");
  loader::machine = loader::DescribeMachine(argv[1], argv[2]);
  loader::ThreadState state = loader::LoadProgram(argv[3]);
  if (state.r[1] != 0) Refuse("the program asks for a stack of its own");
  state.r[1] = loader::BuildStack(argc - 3, argv + 3);
  loader::RunMainThread(state);
}
