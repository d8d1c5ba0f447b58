ullm_add_suite(tensor type_test.cpp)
