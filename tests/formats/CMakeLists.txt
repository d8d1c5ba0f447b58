ullm_add_suite(formats)
