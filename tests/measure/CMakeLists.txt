if(NOT CMAKE_CROSSCOMPILING)
  # The tools build the plugins for themselves. This only shows their source to the linter.
  add_library(qemu_plugins OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/measure/count.cpp
                                                   ${PROJECT_SOURCE_DIR}/tools/measure/g5cost.cpp)
  return()
endif()

# The budgets are for big-endian builds.
if(NOT ULLM_TARGET_BIG_ENDIAN)
  return()
endif()

# One process runs all of a CPU's tests, so that they share their counts.
set(costs measure/test_costs.py::test)
if("970" IN_LIST ULLM_TEST_CPUS)
  ullm_add_pytest(measure 970 measure/test_counting.py measure/test_g5.py measure/test_memory.py
                  ${costs}_budget_holds
                  ${costs}_f32_takes_at_most_1_2_instructions_for_a_weight
                  ${costs}_two_threads_share_a_token_evenly)
endif()
if("power9" IN_LIST ULLM_TEST_CPUS)
  ullm_add_pytest(measure power9 ${costs}_budget_holds ${costs}_vsx_takes_no_more_than_altivec)
  ullm_label_test(measure power9)
endif()
if("7447a" IN_LIST ULLM_TEST_CPUS)
  ullm_add_pytest(measure 7447a measure/test_counting.py ${costs}_budget_holds
                  ${costs}_g4_is_within_15_percent_of_g5)
endif()
