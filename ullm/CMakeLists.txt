# Every source belongs to the library, except the kernel sets, which depend on the target.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/ullm/kernels/[^/]*$")
target_sources(ullm PRIVATE ${sources})

add_subdirectory(kernels)
add_subdirectory(api)
