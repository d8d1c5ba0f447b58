target_sources(ullm PRIVATE threads.cpp ${ULLM_PLATFORM_COMMON})

find_package(OpenMP COMPONENTS CXX)
separate_arguments(openmp UNIX_COMMAND "${OpenMP_CXX_FLAGS}")
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "This compiler has no OpenMP, so ullm will use one thread. "
                  "For Clang on Debian, install libomp-dev.")
  set(openmp "")
endif()
set_source_files_properties(threads.cpp TARGET_DIRECTORY ullm
                            PROPERTIES COMPILE_OPTIONS "${openmp};-Wno-unknown-pragmas")

# What the ullm program adds. A shared libgomp would read its settings before it could give any.
set(ULLM_PROGRAM_SOURCES ${CMAKE_CURRENT_SOURCE_DIR}/spin_count.cpp PARENT_SCOPE)
if("gomp" IN_LIST OpenMP_CXX_LIB_NAMES)
  find_library(ULLM_STATIC_GOMP libgomp.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
endif()

set(thread_flags -pthread ${openmp})
if(NOT APPLE)
  # Workers outlive a call, so a plug-in must stay loaded, and OpenMP's runtime with it.
  list(APPEND thread_flags -Wl,-z,nodelete)
endif()
target_link_options(ullm PUBLIC ${thread_flags})
list(JOIN thread_flags " " thread_flags)
set(ULLM_THREAD_FLAGS ${thread_flags} PARENT_SCOPE)

# It is in the library so that any static program that links it runs under QEMU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "ppc64" AND CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
  target_sources(ullm PRIVATE ../memset.cpp)
  # Otherwise the compiler turns its loops into calls to itself.
  set(plain_loops -fno-builtin $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
  set_source_files_properties(../memset.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${plain_loops}")
  target_link_options(ullm INTERFACE LINKER:--undefined=memset)
endif()
