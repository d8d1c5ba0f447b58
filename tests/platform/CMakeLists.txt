ullm_add_suite(platform)

if(ULLM_SANITIZE)
  add_executable(pool_check pool_check.cpp)
  target_include_directories(pool_check PRIVATE ${PROJECT_SOURCE_DIR})
  # ThreadSanitizer cannot share a program with the other sanitizers.
  set_target_properties(pool_check PROPERTIES
                        COMPILE_OPTIONS "-Wall;-Wextra;-g1;-fsanitize=thread"
                        LINK_OPTIONS "-fsanitize=thread;-pthread"
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME platform.pool COMMAND pool_check)
endif()
