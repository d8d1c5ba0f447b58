ullm_add_suite(engine)

add_executable(ullm_speedup EXCLUDE_FROM_ALL speedup.cpp)
target_link_libraries(ullm_speedup PRIVATE ullm)
