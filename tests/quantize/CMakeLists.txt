ullm_add_suite(quantize)

# It is nearly all floating point, which is slow to emulate. Without --full, tests/e2e still
# calibrates on ppc64 and macosx.
if(CMAKE_CROSSCOMPILING)
  set_tests_properties(quantize.${ULLM_FIRST_CPU} PROPERTIES LABELS full)
endif()
