ullm_add_suite(generate conversation_test.cpp generate_test.cpp perplexity_test.cpp sampler_test.cpp
               stop_filter_test.cpp transcript_test.cpp)
