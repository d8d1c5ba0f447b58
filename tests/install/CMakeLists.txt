# A sanitized library is of no use to a plain project, and nobody ships it.
if(NOT ULLM_SANITIZE)
  list(GET ULLM_TEST_CPUS 0 first_cpu)
  ullm_add_pytest(install ${first_cpu} install)
endif()
