ullm_add_suite(kernels)
# The double-precision references are most of this suite's work.
target_compile_options(kernels_test PRIVATE -O1)

# Other CPUs have only the scalar set, which takes no flags of its own.
if(ULLM_TARGET_X86_64 OR ULLM_TARGET_POWERPC)
  add_test(NAME kernels.exports
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJDUMP=${CMAKE_OBJDUMP}
                   "-DOBJECTS=$<FILTER:$<TARGET_OBJECTS:ullm>,INCLUDE,/(altivec|vsx|avx2)\\.cpp>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_objects.cmake)
endif()
