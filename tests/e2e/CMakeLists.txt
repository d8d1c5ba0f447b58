# These tests drive the built programs from outside, once on each CPU that this build is for.
foreach(cpu ${ULLM_TEST_CPUS})
  ullm_runner(${cpu})
  list(JOIN runner " " runner)
  add_test(NAME e2e.${cpu}
           COMMAND ${ULLM_PYTHON} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}
                   --bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} "--runner=${runner}")
endforeach()
