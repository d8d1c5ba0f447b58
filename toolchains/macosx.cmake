# Static 32-bit Mach-O programs for Mac OS X 10.4 and 10.5 on a G3, G4 or G5, with no Apple SDK.
set(CMAKE_SYSTEM_PROCESSOR ppc)
set(ULLM_COMPILER_PREFIX powerpc-linux-gnu)
set(ULLM_CPU_FLAGS "-mcpu=750 -mtune=7450")
set(ULLM_TEST_CPUS 7447a 750 970)
include(${CMAKE_CURRENT_LIST_DIR}/macosx-common.cmake)
