# These test the source tree and its scripts, which are the same for every target.
if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME project COMMAND ${ULLM_PYTHON} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR})
endif()
