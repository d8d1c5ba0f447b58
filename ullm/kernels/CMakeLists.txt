include(CheckCXXSourceCompiles)

target_sources(ullm PRIVATE kernels.cpp)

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
ullm_target_is(ULLM_TARGET_POWERPC "defined(__powerpc__) || defined(__POWERPC__)")
ullm_target_is(ULLM_TARGET_BIG_ENDIAN "__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__")
ullm_target_is(ULLM_TARGET_POWERPC64 "defined(__powerpc64__) && !defined(__APPLE__)")

set(loops -O3 -ffp-contract=fast -fno-trapping-math)
if(ULLM_SANITIZE)
  set(loops -O1)
endif()

ullm_add_kernels(scalar ${loops})
if(ULLM_TARGET_X86_64)
  ullm_add_kernels(avx2 ${loops} -mavx2 -mfma -mf16c)
endif()

if(ULLM_TARGET_POWERPC)
  set(altivec -O3 -maltivec -mno-vsx)
  set(vsx -O3 -maltivec -mvsx)
  # Little-endian POWER begins with POWER8, so it needs no other set.
  if(ULLM_TARGET_BIG_ENDIAN)
    list(PREPEND vsx -mcpu=power7)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Only AltiVec is short of registers.
    list(APPEND altivec -fno-tree-vectorize -fsched-pressure)
    list(APPEND vsx -fno-tree-vectorize -fno-sched-pressure)
    # A 32-bit build otherwise spills vectors, and spends an instruction on finding each constant.
    if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND NOT APPLE)
      list(APPEND altivec --param=sched-pressure-algorithm=1 -fpic)
    endif()
  endif()
  # Told of AltiVec on a G3, GCC 12 has the assembler use POWER7's encodings.
  if(CMAKE_CXX_FLAGS MATCHES "-mcpu=750")
    list(APPEND altivec -mcpu=7450)
  endif()

  if(ULLM_TARGET_BIG_ENDIAN)
    ullm_add_kernels(altivec ${altivec})
  endif()
  if(ULLM_TARGET_POWERPC64 AND NOT ULLM_PLATFORM STREQUAL "macosx")
    ullm_add_kernels(vsx ${vsx})
  endif()
endif()
