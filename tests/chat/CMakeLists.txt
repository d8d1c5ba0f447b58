ullm_add_suite(chat)
