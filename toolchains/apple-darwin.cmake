# For owners of a powerpc-apple-darwin GCC (12 or later) and an Apple SDK. It builds platform/posix
# against Apple's C library. Nobody has tried it yet; the macosx presets need neither.
#
#   cmake -B build/darwin --toolchain toolchains/apple-darwin.cmake \
#         -DULLM_DARWIN_TARGET=powerpc-apple-darwin9 -DCMAKE_OSX_SYSROOT=/path/to/MacOSX10.5.sdk
set(ULLM_DARWIN_TARGET powerpc-apple-darwin8 CACHE STRING "What precedes -gcc in the compiler's name")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ULLM_DARWIN_TARGET)
if(NOT ULLM_DARWIN_TARGET MATCHES "^powerpc(64)?-apple-darwin([89])")
  message(FATAL_ERROR "ULLM_DARWIN_TARGET must be like powerpc-apple-darwin8 or "
                      "powerpc64-apple-darwin9, not '${ULLM_DARWIN_TARGET}'.")
endif()

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR ppc${CMAKE_MATCH_1})
set(CMAKE_SYSTEM_VERSION ${CMAKE_MATCH_2})
math(EXPR minor_version "${CMAKE_SYSTEM_VERSION} - 4")
set(CMAKE_OSX_DEPLOYMENT_TARGET 10.${minor_version} CACHE STRING "The oldest Mac OS X to run on")

set(CMAKE_C_COMPILER ${ULLM_DARWIN_TARGET}-gcc)
set(CMAKE_CXX_COMPILER ${ULLM_DARWIN_TARGET}-g++)

# The file is marked for every CPU, although its kernels hold AltiVec instructions.
set(CMAKE_C_FLAGS_INIT "-mno-altivec -force_cpusubtype_ALL")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")

# A Mac has no C++20 library of its own.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
