set(targets exercise.cpp heap.cpp schema_targets.cpp targets.cpp ../server/fuzz_targets.cpp)

ullm_add_suite(fuzz ${targets} allocations.cpp)
target_link_libraries(fuzz_test PRIVATE ullm_server)
set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
target_compile_definitions(fuzz_test PRIVATE ULLM_FUZZ_SEEDS="${seeds}")

add_test(NAME fuzz_seeds COMMAND ${ULLM_PYTHON} -m fuzz.seeds ${seeds}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(fuzz_seeds PROPERTIES FIXTURES_SETUP seeds)
foreach(cpu ${ULLM_TEST_CPUS})
  set_tests_properties(fuzz.${cpu} PROPERTIES FIXTURES_REQUIRED seeds)
endforeach()

# This one needs Clang and an instrumented library; tests/fuzz/run builds it.
add_executable(ullm_fuzz EXCLUDE_FROM_ALL ${targets} main.cpp)
set_target_properties(ullm_fuzz PROPERTIES UNITY_BUILD ON)
target_compile_definitions(ullm_fuzz PRIVATE ULLM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(ullm_fuzz PRIVATE -O1)
target_link_options(ullm_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(ullm_fuzz PRIVATE ullm_server)
