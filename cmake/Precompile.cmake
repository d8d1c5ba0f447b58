# Parsing these headers is about half of the time that a typical source takes to compile.
if(NOT ULLM_PRECOMPILE)
  return()
endif()

set(headers <algorithm> <array> <bit> <cmath> <cstring> <functional> <memory> <optional> <span>
            <stdexcept> <string> <string_view> <utility> <vector>
            <boost/endian/conversion.hpp> <fmt/core.h>)
foreach(target ullm ullm_console ullm_program)
  target_precompile_headers(${target} PRIVATE ${headers})
endforeach()

# A precompiled header is valid only for the flags that it was made with.
get_target_property(sources ullm SOURCES)
foreach(source ${sources})
  get_source_file_property(options ${source} COMPILE_OPTIONS)
  if(options)
    set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()
