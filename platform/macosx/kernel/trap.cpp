// The only `sc` instruction in the program.
#include "platform/macosx/kernel/trap.h"

namespace ullm::darwin {

Result Trap(int number, const Arguments& arguments) {
  register Word r0 asm("r0") = ToWord(number);
  register Word r3 asm("r3") = arguments[0];
  register Word r4 asm("r4") = arguments[1];
  register Word r5 asm("r5") = arguments[2];
  register Word r6 asm("r6") = arguments[3];
  register Word r7 asm("r7") = arguments[4];
  register Word r8 asm("r8") = arguments[5];
  register Word r9 asm("r9") = arguments[6];
  Word failed = 0;
  // A BSD call skips the next instruction if it succeeds. A Mach trap never does. Apple's own
  // stubs are functions, so the kernel may overwrite any volatile register.
  asm volatile("sc\n\tli %0, 1"
               : "+r"(failed), "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8),
                 "+r"(r9)
               :
               : "r10", "r11", "r12", "ctr", "xer", "cr0", "cr1", "cr5", "cr6", "cr7", "memory");
  if (failed != 0 && number > 0) {
    return {.value = 0, .second_value = 0, .error = static_cast<int>(r3)};
  }
  return {.value = r3, .second_value = r4, .error = 0};
}

}  // namespace ullm::darwin
