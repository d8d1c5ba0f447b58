# Static big-endian 64-bit Linux programs for the G5 and every later POWER.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ppc64)
set(CMAKE_C_COMPILER powerpc64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER powerpc64-linux-gnu-g++)

# Only the kernels use vectors, so that the scalar set has no vector instructions.
set(CMAKE_C_FLAGS_INIT "-mcpu=970 -mno-altivec")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-ppc64 -cpu 970)
set(ULLM_TEST_CPUS 970 power7 power9)
