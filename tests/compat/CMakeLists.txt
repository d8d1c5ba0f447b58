ullm_add_pytest(compat ${ULLM_FIRST_CPU} compat)
