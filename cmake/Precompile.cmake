# Parsing these headers is a third to a half of the time that a typical source takes to compile.
# Only GCC's are used: Clang's record timestamps, which makes them unsafe to cache.
if(NOT ULLM_PRECOMPILE OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  return()
endif()

set(headers <algorithm> <array> <bit> <cmath> <cstring> <functional> <memory> <optional> <span>
            <stdexcept> <string> <string_view> <utility> <vector>
            <boost/endian/conversion.hpp> <fmt/core.h>)
target_precompile_headers(ullm PRIVATE ${headers})
target_precompile_headers(ullm_console REUSE_FROM ullm)
target_precompile_headers(ullm_server REUSE_FROM ullm)
# A program is compiled with -fPIE and the libraries with -fPIC, so it needs its own.
target_precompile_headers(ullm_program PRIVATE ${headers})

# A precompiled header is valid only for the flags that it was made with.
get_target_property(sources ullm SOURCES)
foreach(source ${sources})
  get_source_file_property(options ${source} COMPILE_OPTIONS)
  if(options)
    set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

# A folder's sources are compiled as one, so that the templates they share are instantiated once. The
# platform's and the kernels' stay apart, because tests replace or inspect single objects of theirs.
foreach(target ullm ullm_console ullm_server ullm_program)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    if(NOT name MATCHES "^ullm/kernels/" AND name MATCHES "^(ullm/formats/[^/]+/|(ullm|tools)/[^/]+/)")
      string(MAKE_C_IDENTIFIER ${CMAKE_MATCH_1} group)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endforeach()
