ullm_add_suite(chat)

# For tests/peers, which builds it.
add_executable(chat_probe EXCLUDE_FROM_ALL probe.cpp)
set_target_properties(chat_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(chat_probe PRIVATE ullm)

# For tools/measure/prompt_cost.py.
add_executable(prompt_cost EXCLUDE_FROM_ALL prompt_cost.cpp)
set_target_properties(prompt_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(prompt_cost PRIVATE ullm)
