target_sources(ullm PRIVATE files.cpp machine.cpp pages.cpp proc.cpp process.cpp signals.cpp
                            sockets.cpp terminal.cpp threads.cpp ${ULLM_PLATFORM_COMMON})

set(thread_flags -pthread)
if(NOT APPLE)
  # Workers never exit, so a plug-in that holds their code must stay loaded.
  list(APPEND thread_flags -Wl,-z,nodelete)
endif()
target_link_options(ullm PUBLIC ${thread_flags})
list(JOIN thread_flags " " thread_flags)
set(ULLM_THREAD_FLAGS ${thread_flags} PARENT_SCOPE)

# It is in the library so that any static program that links it runs under QEMU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "ppc64" AND CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
  target_sources(ullm PRIVATE memset.cpp)
  # Otherwise the compiler turns its loops into calls to itself.
  set(plain_loops -fno-builtin $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
  set_source_files_properties(memset.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${plain_loops}")
  target_link_options(ullm INTERFACE LINKER:--undefined=memset)
endif()
