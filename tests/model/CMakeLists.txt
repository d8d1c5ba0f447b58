ullm_add_suite(model)
# The double-precision reference is most of this suite's work.
target_compile_options(model_test PRIVATE -O1)

add_executable(model_probe probe.cpp)
set_target_properties(model_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_options(model_probe PRIVATE -O1)
target_link_libraries(model_probe PRIVATE ullm_console)
