ullm_add_suite(formats gguf_test.cpp huggingface_test.cpp json_test.cpp validate_test.cpp)
