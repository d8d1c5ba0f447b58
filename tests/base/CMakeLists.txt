ullm_add_suite(base)
