# Static 64-bit Mach-O programs for Mac OS X 10.4 and 10.5 on a G5, with no Apple SDK.
set(CMAKE_SYSTEM_PROCESSOR ppc64)
set(ULLM_COMPILER_PREFIX powerpc64-linux-gnu)
set(ULLM_CPU_FLAGS "-mcpu=970 -mno-altivec")
set(ULLM_TEST_CPUS 970)
set(ULLM_TEST_FEW_E2E ON)
include(${CMAKE_CURRENT_LIST_DIR}/macosx-common.cmake)
