# What macosx.cmake and macosx64.cmake share. The compiler is Debian's, for Linux: a process may use
# any calling convention it likes, and platform/macosx takes the place of the C library.
set(CMAKE_SYSTEM_NAME Generic)
set(ULLM_PLATFORM macosx CACHE STRING "The folder under platform/ that talks to the system")

set(CMAKE_C_COMPILER ${ULLM_COMPILER_PREFIX}-gcc)
set(CMAKE_CXX_COMPILER ${ULLM_COMPILER_PREFIX}-g++)
set(CMAKE_C_FLAGS_INIT ${ULLM_CPU_FLAGS})
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

# With no libc.a here, a function that our runtime lacks is a link error, never a Linux system call.
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT
    "-Wl,--start-group -lstdc++ -lm -lgcc_eh -lgcc -Wl,--end-group")

# Each program is linked as NAME.elf, which keeps the symbols, and flattened into NAME. The image
# starts with its own Mach-O header.
set(CMAKE_CXX_LINK_EXECUTABLE
    "<CMAKE_CXX_COMPILER> <FLAGS> -static -no-pie -nostdlib <LINK_FLAGS> <OBJECTS> -o <TARGET>.elf <LINK_LIBRARIES>"
    "${ULLM_COMPILER_PREFIX}-objcopy -O binary <TARGET>.elf <TARGET>")
set(CMAKE_STRIP "" CACHE FILEPATH "Flattening leaves nothing to strip")

cmake_path(SET CMAKE_CROSSCOMPILING_EMULATOR NORMALIZE
           ${CMAKE_CURRENT_LIST_DIR}/../tests/macosx/run)
