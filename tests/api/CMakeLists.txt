ullm_add_suite(api)

find_package(Threads REQUIRED)
target_link_libraries(api_test PRIVATE Threads::Threads)
