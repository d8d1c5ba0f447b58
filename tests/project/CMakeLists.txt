# These test the source tree and its scripts, which are the same for every target.
if(NOT CMAKE_CROSSCOMPILING)
  ullm_add_pytest(project host project)
endif()
