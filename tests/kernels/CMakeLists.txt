ullm_add_suite(kernels)
# The double-precision references are most of this suite's work.
target_compile_options(kernels_test PRIVATE -O1)

add_test(NAME kernels.exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJDUMP=${CMAKE_OBJDUMP}
                 "-DOBJECTS=$<FILTER:$<TARGET_OBJECTS:ullm>,INCLUDE,/(altivec|vsx|avx2)\\.cpp>"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_objects.cmake)
