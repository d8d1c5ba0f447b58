# These tests drive the built programs from outside, once on each CPU that this build is for.
foreach(cpu ${ULLM_TEST_CPUS})
  ullm_add_pytest(e2e ${cpu} e2e)
endforeach()
