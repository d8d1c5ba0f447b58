if(NOT ULLM_PLATFORM STREQUAL "macosx")
  return()
endif()

add_executable(runtime_test runtime_test.cpp)
target_link_libraries(runtime_test PRIVATE ullm_runtime)
set_target_properties(runtime_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# `run` builds the loader for itself. This only shows its sources to the linter.
file(GLOB loader_sources CONFIGURE_DEPENDS loader/*.cpp)
add_library(loader OBJECT EXCLUDE_FROM_ALL ${loader_sources})
target_include_directories(loader PRIVATE ${PROJECT_SOURCE_DIR})

ullm_add_pytest(image ${ULLM_FIRST_CPU} macosx/test_image.py macosx/test_loader.py)
foreach(cpu ${ULLM_TEST_CPUS})
  ullm_add_pytest(runtime ${cpu} macosx/test_runtime.py)
  ullm_add_pytest(programs ${cpu} macosx/test_programs.py)
  ullm_label_test(programs ${cpu})
endforeach()
