target_sources(ullm PRIVATE files.cpp machine.cpp pages.cpp proc.cpp process.cpp signals.cpp
                            sockets.cpp terminal.cpp threads.cpp ${ULLM_PLATFORM_COMMON})

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  separate_arguments(openmp_flags NATIVE_COMMAND "${OpenMP_CXX_FLAGS}")
  set_source_files_properties(threads.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${openmp_flags}")
  target_link_options(ullm PUBLIC ${openmp_flags})
else()
  message(WARNING "This compiler has no OpenMP, so ullm will use one thread.")
endif()

# It lies in the library so that any static program made with it runs under QEMU, however linked.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "ppc64" AND CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
  target_sources(ullm PRIVATE memset.cpp)
  # Otherwise the compiler turns its loops into calls to itself.
  set(plain_loops -fno-builtin $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
  set_source_files_properties(memset.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${plain_loops}")
  target_link_options(ullm INTERFACE LINKER:--undefined=memset)
endif()
