ullm_add_suite(quantize)

# It is nearly all floating point, which is slow to emulate. tests/e2e calibrates on every build.
if(CMAKE_CROSSCOMPILING)
  set_tests_properties(quantize.${ULLM_FIRST_CPU} PROPERTIES LABELS full)
endif()
