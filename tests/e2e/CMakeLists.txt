# These tests drive the built programs from outside. Each file is a test, so that they run in parallel.
file(GLOB files CONFIGURE_DEPENDS test_*.py)

# Without --full, ppc32 and macosx64 run only these. The other two PowerPC presets run them all, and
# between them have both widths and both systems.
set(few e2e.bad_files e2e.run e2e.serve e2e.stories)

foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "e2e.\\1" name ${file})
  foreach(cpu ${ULLM_TEST_CPUS})
    ullm_add_pytest(${name} ${cpu} ${file})
    ullm_label_test(${name} ${cpu})
    if(ULLM_TEST_FEW_E2E AND NOT name IN_LIST few)
      set_tests_properties(${name}.${cpu} PROPERTIES LABELS full)
    endif()
    # pytest exits with 5 when all of a file's tests are for --full.
    set_tests_properties(${name}.${cpu} PROPERTIES SKIP_RETURN_CODE 5)
  endforeach()
endforeach()
