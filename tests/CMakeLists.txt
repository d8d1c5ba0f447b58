# Sets `runner` to the words that go before a program to run it on `cpu`.
function(ullm_runner cpu)
  set(runner "" PARENT_SCOPE)
  if(NOT cpu STREQUAL "host")
    list(GET CMAKE_CROSSCOMPILING_EMULATOR 0 emulator)
    set(runner ${emulator} -cpu ${cpu} PARENT_SCOPE)
  endif()
endfunction()

if(NOT ULLM_TEST_CPUS)
  set(ULLM_TEST_CPUS host)
endif()

list(GET ULLM_TEST_CPUS 0 ULLM_FIRST_CPU)

# These suites run on every CPU. On all but the first, the others are left to `tests/run --full`.
set(ULLM_SUITES_FOR_EVERY_CPU kernels tensor e2e.stories)

# These e2e suites run on every preset. ppc32 and macosx64 leave the others to --full, since ppc64 and
# macosx have both widths and both systems between them.
set(ULLM_E2E_FOR_EVERY_PRESET e2e.bad_files e2e.run e2e.serve e2e.stories)

function(ullm_label_test name cpu)
  # The number of guesses then does not depend on the clock, which means nothing under emulation.
  set_tests_properties(${name}.${cpu} PROPERTIES ENVIRONMENT ULLM_G5_COSTS=1)
  if((NOT cpu STREQUAL ULLM_FIRST_CPU AND NOT name IN_LIST ULLM_SUITES_FOR_EVERY_CPU) OR
     (ULLM_TEST_FEW_E2E AND name MATCHES "^e2e" AND NOT name IN_LIST ULLM_E2E_FOR_EVERY_PRESET))
    set_tests_properties(${name}.${cpu} PROPERTIES LABELS full)
  endif()
endfunction()

set(ULLM_PYTHON python3 CACHE STRING "A Python that has pytest and numpy")

# Runs pytest on the paths that follow, against this build's programs on `cpu`.
function(ullm_add_pytest name cpu)
  ullm_runner(${cpu})
  list(JOIN runner " " runner)
  add_test(NAME ${name}.${cpu} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests
           COMMAND ${ULLM_PYTHON} -m pytest -q -rs ${ARGN}
                   --bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} "--runner=${runner}")
endfunction()

# GoogleTest needs a whole C library, so the Mac OS X builds are tested only from outside.
if(ULLM_PLATFORM STREQUAL "macosx")
  foreach(folder macosx compat e2e install support)
    add_subdirectory(${folder})
  endforeach()
  return()
endif()

# Debian has no PowerPC build of GoogleTest, so it is built from source for each target.
find_path(ULLM_GOOGLETEST_DIR src/gtest-all.cc PATHS /usr/src/googletest/googletest
          NO_CMAKE_FIND_ROOT_PATH)
if(NOT ULLM_GOOGLETEST_DIR)
  message(FATAL_ERROR "GoogleTest's source was not found. On Debian, install googletest; "
                      "elsewhere, set ULLM_GOOGLETEST_DIR.")
endif()

# Test code is quick to run and slow to optimise.
add_compile_options(-O0)

add_library(googletest STATIC ${ULLM_GOOGLETEST_DIR}/src/gtest-all.cc
                              ${ULLM_GOOGLETEST_DIR}/src/gtest_main.cc)
target_include_directories(googletest SYSTEM PUBLIC ${ULLM_GOOGLETEST_DIR}/include
                           PRIVATE ${ULLM_GOOGLETEST_DIR})

add_library(test_support INTERFACE)
target_link_libraries(test_support INTERFACE ullm googletest)
target_compile_definitions(test_support INTERFACE ULLM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One program of a folder's *_test.cpp and any sources named, run on each CPU that this build is for.
function(ullm_add_suite name)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${tests} ${ARGN})
  set_target_properties(${name}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name}_test PRIVATE test_support)
  foreach(cpu ${ULLM_TEST_CPUS})
    ullm_runner(${cpu})
    add_test(NAME ${name}.${cpu} COMMAND ${runner} $<TARGET_FILE:${name}_test> --gtest_brief=1)
    ullm_label_test(${name} ${cpu})
  endforeach()
endfunction()

# The helper programs that tests/peers needs, without the suites.
add_custom_target(probes)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
  get_directory_property(programs DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER programs INCLUDE REGEX "_probe$|^ullm_logits$")
  foreach(program ${programs})
    add_dependencies(probes ${program})
  endforeach()
endforeach()
