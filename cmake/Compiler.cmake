# Language level, warnings and code generation for everything in this project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# -O3 only bloats the code around the kernels, which choose their own level.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Unfused arithmetic gives the encoders and the sampler the same bits on every CPU.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
add_compile_definitions(_FILE_OFFSET_BITS=64)

# So that the library can go into a plug-in, which then exports only the C API. The Mac OS X builds
# need neither, but with the same flags as Linux they can share its objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(ULLM_WERROR)
  add_compile_options(-Werror)
endif()

if(ULLM_SANITIZE)
  add_compile_options(-fsanitize=${ULLM_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${ULLM_SANITIZE})
endif()
