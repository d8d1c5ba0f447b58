# Static 32-bit Linux programs for the G3, G4 and G5.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ppc)
set(CMAKE_C_COMPILER powerpc-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER powerpc-linux-gnu-g++)

set(CMAKE_C_FLAGS_INIT "-mcpu=750 -mtune=7450")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-ppc -cpu 7447a)
set(ULLM_TEST_CPUS 7447a 750)
set(ULLM_TEST_FEW_E2E ON)
