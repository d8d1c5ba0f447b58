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

set(chats e2e/test_chat.py::test_each_piped_line_gets_one_bare_reply
          e2e/test_chat.py::test_ctrl_c_stops_a_reply_and_keeps_the_conversation)

list(POP_FRONT ULLM_TEST_CPUS first_cpu)
ullm_add_pytest(image ${first_cpu} macosx/test_image.py macosx/test_loader.py)
ullm_add_pytest(e2e ${first_cpu} e2e)
foreach(cpu ${ULLM_TEST_CPUS})
  ullm_add_pytest(e2e ${cpu} ${chats})
endforeach()
foreach(cpu ${first_cpu} ${ULLM_TEST_CPUS})
  ullm_add_pytest(macosx ${cpu} macosx/test_runtime.py macosx/test_programs.py)
endforeach()
