ullm_add_suite(quantize)
