ullm_add_suite(text)

# For tests/peers, which has more to ask than one process a question would allow.
add_executable(text_probe probe.cpp)
set_target_properties(text_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(text_probe PRIVATE ullm)
