add_compile_definitions(ULLM_VERSION="${PROJECT_VERSION}")

# What the programs share: the terminal, the command line and error reporting.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS console/*.cpp)
add_library(ullm_console STATIC ${sources})
target_link_libraries(ullm_console PUBLIC ullm $<$<BOOL:${ULLM_STATIC_GOMP}>:${ULLM_STATIC_GOMP}>)

add_executable(ullm_eswap eswap/main.cpp)
target_link_libraries(ullm_eswap PRIVATE ullm_console)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS server/*.cpp)
add_library(ullm_server STATIC ${sources})
target_link_libraries(ullm_server PUBLIC ullm_console)

# The library has the name ullm already.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ullm/*.cpp)
add_executable(ullm_program ${sources} ${ULLM_PROGRAM_SOURCES})
set_target_properties(ullm_program PROPERTIES OUTPUT_NAME ullm)
target_link_libraries(ullm_program PRIVATE ullm_server)
