add_executable(ullm_eswap main.cpp)
target_compile_definitions(ullm_eswap PRIVATE ULLM_VERSION="${PROJECT_VERSION}")
target_link_libraries(ullm_eswap PRIVATE ullm_console)
