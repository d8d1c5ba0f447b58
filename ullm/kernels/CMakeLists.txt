include(CheckCXXSourceCompiles)

target_sources(ullm PRIVATE kernels.cpp product.cpp)

# Adds NAME.cpp with its own flags. It is always optimised, so that nothing inline is emitted.
function(ullm_add_kernels name)
  string(TOUPPER ULLM_HAS_${name} macro)
  target_sources(ullm PRIVATE ${name}.cpp)
  set_source_files_properties(${name}.cpp TARGET_DIRECTORY ullm
                              PROPERTIES COMPILE_OPTIONS "${ARGN}")
  set_property(SOURCE kernels.cpp TARGET_DIRECTORY ullm APPEND PROPERTY COMPILE_DEFINITIONS ${macro})
endfunction()

# Asks the compiler, since a 32-bit userland on a G5 calls its machine ppc64.
function(ullm_target_is result condition)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("#if !(${condition})\n#error\n#endif" ${result})
endfunction()

ullm_target_is(ULLM_TARGET_X86_64 "defined(__x86_64__)")

set(loops -O3 -ffp-contract=fast -fno-trapping-math)
if(ULLM_SANITIZE)
  set(loops -O1)
endif()

ullm_add_kernels(scalar ${loops})
if(ULLM_TARGET_X86_64)
  ullm_add_kernels(avx2 ${loops} -mavx2 -mfma -mf16c)
endif()
