ullm_add_suite(tensor)
