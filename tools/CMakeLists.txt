add_compile_definitions(ULLM_VERSION="${PROJECT_VERSION}")

set(commit ${PROJECT_BINARY_DIR}/commit.cpp)
set(write_commit ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit}
                 -P ${PROJECT_SOURCE_DIR}/cmake/Commit.cmake)
execute_process(COMMAND ${write_commit})  # For the linter, which only configures.
add_custom_target(ullm_commit ${write_commit} BYPRODUCTS ${commit} VERBATIM)

# What the programs share: the terminal, the command line and error reporting.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS console/*.cpp)
add_library(ullm_console STATIC ${sources} ${commit})
add_dependencies(ullm_console ullm_commit)
target_link_libraries(ullm_console PUBLIC ullm $<$<BOOL:${ULLM_STATIC_GOMP}>:${ULLM_STATIC_GOMP}>)

add_executable(ullm_eswap eswap/main.cpp)
target_link_libraries(ullm_eswap PRIVATE ullm_console)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS server/*.cpp)
add_library(ullm_server STATIC ${sources})
target_link_libraries(ullm_server PUBLIC ullm_console)
# The Mac OS X builds have no assert(), and the server has one thread.
target_compile_definitions(ullm_server PUBLIC BOOST_DISABLE_ASSERTS BOOST_ASIO_DISABLE_THREADS)

# The library has the name ullm already.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ullm/*.cpp)
add_executable(ullm_program ${sources} ${ULLM_PROGRAM_SOURCES})
set_target_properties(ullm_program PROPERTIES OUTPUT_NAME ullm)
if(ULLM_TARGET_POWERPC AND ULLM_TARGET_BIG_ENDIAN)
  get_source_file_property(flags ${PROJECT_SOURCE_DIR}/ullm/kernels/altivec.cpp
                           TARGET_DIRECTORY ullm COMPILE_OPTIONS)
  set_source_files_properties(ullm/commands/vector_loops.cpp PROPERTIES
                              COMPILE_OPTIONS "${flags}" SKIP_PRECOMPILE_HEADERS ON)
endif()
target_link_libraries(ullm_program PRIVATE ullm_server)
