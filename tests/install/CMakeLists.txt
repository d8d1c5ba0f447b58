# A sanitized library is of no use to a plain project, and nobody ships it.
if(NOT ULLM_SANITIZE)
  ullm_add_pytest(install ${ULLM_FIRST_CPU} install)
endif()
