ullm_add_suite(generate)
