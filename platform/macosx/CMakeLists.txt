# darwin.h and kernel.h hold the calls into xnu, and runtime/ replaces the rest of the
# C library. The link command is in toolchains/macosx-common.cmake.
enable_language(ASM)

# Objects, not an archive, so that they are in the link before libstdc++ asks for them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
add_library(ullm_runtime OBJECT ${sources} ../memset.cpp ${ULLM_PLATFORM_COMMON})
target_include_directories(ullm_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(ullm_runtime PRIVATE ULLM_OWN_RUNTIME)
set_target_properties(ullm_runtime PROPERTIES POSITION_INDEPENDENT_CODE OFF CXX_VISIBILITY_PRESET default)
target_compile_options(ullm_runtime PRIVATE -fno-pie -ffunction-sections -fdata-sections)

# GCC would turn the loop inside memset into a call to memset.
set_source_files_properties(runtime/memory.cpp ../memset.cpp PROPERTIES
                            COMPILE_OPTIONS "-fno-builtin;-fno-tree-loop-distribute-patterns")

set(script ${CMAKE_CURRENT_SOURCE_DIR}/runtime/image.ld)
target_link_options(ullm_runtime INTERFACE -T${script}
                    LINKER:--gc-sections,--eh-frame-hdr,--build-id=none,--orphan-handling=error)
set_target_properties(ullm_runtime PROPERTIES INTERFACE_LINK_DEPENDS ${script})

target_link_libraries(ullm INTERFACE $<BUILD_INTERFACE:ullm_runtime>
                      $<BUILD_INTERFACE:$<TARGET_OBJECTS:ullm_runtime>>)
