ullm_add_suite(api generate_test.cpp model_test.cpp session_test.cpp)

find_package(Threads REQUIRED)
target_link_libraries(api_test PRIVATE Threads::Threads)
