# These tests drive the built programs from outside. Each file is a test, so that they run in parallel.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "e2e.\\1" name ${file})
  foreach(cpu ${ULLM_TEST_CPUS})
    ullm_add_pytest(${name} ${cpu} ${file})
    ullm_label_test(${name} ${cpu})
    # pytest exits with 5 when all of a file's tests are for --full.
    set_tests_properties(${name}.${cpu} PROPERTIES SKIP_RETURN_CODE 5)
  endforeach()
endforeach()
