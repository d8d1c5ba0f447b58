# Every dependency is header-only, so the build machine's copy serves any target.
add_library(ullm_dependencies INTERFACE)

function(ullm_use_headers name header package)
  find_path(ULLM_${name}_INCLUDE_DIR ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ULLM_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} was not found. On Debian, install ${package}.")
  endif()
  target_include_directories(ullm_dependencies SYSTEM INTERFACE ${ULLM_${name}_INCLUDE_DIR})
endfunction()

ullm_use_headers(BOOST boost/endian/conversion.hpp libboost-dev)
ullm_use_headers(FMT fmt/core.h libfmt-dev)
ullm_use_headers(JSON nlohmann/json.hpp nlohmann-json3-dev)
ullm_use_headers(PROTOZERO protozero/pbf_reader.hpp libprotozero-dev)
ullm_use_headers(XXHASH xxhash.h libxxhash-dev)

# The Mac OS X builds have no iostream.
target_compile_definitions(ullm_dependencies INTERFACE JSON_NO_IO)
