target_sources(ullm PRIVATE files.cpp machine.cpp pages.cpp process.cpp terminal.cpp threads.cpp)

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  separate_arguments(openmp_flags NATIVE_COMMAND "${OpenMP_CXX_FLAGS}")
  set_source_files_properties(threads.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${openmp_flags}")
  target_link_options(ullm PUBLIC ${openmp_flags})
else()
  message(WARNING "This compiler has no OpenMP, so ullm will use one thread.")
endif()

# Only a whole program may replace memset, so this stays out of the library itself.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "ppc64" AND CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
  add_library(ullm_memset OBJECT memset.cpp)
  target_compile_options(ullm_memset PRIVATE -fno-builtin -fno-tree-loop-distribute-patterns)
  target_link_libraries(ullm INTERFACE $<BUILD_INTERFACE:$<TARGET_OBJECTS:ullm_memset>>)
  add_dependencies(ullm ullm_memset)
endif()
