ullm_add_suite(base base_test.cpp)
