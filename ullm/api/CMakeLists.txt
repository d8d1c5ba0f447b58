set_source_files_properties(boundary.cpp TARGET_DIRECTORY ullm
                            PROPERTIES COMPILE_DEFINITIONS ULLM_VERSION="${PROJECT_VERSION}")

# The library is C++, which the C compiler that links a user's program does not know.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM runtime "" ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
set(ULLM_CXX_RUNTIME ${runtime} CACHE INTERNAL "")
target_link_libraries(ullm INTERFACE "$<$<LINK_LANGUAGE:C>:${runtime}>")

# In a build tree as in an installed one, ullm::ullm gives <ullm/ullm.h> and none of our own headers.
configure_file(ullm.h ${PROJECT_BINARY_DIR}/include/ullm/ullm.h COPYONLY)
target_include_directories(ullm INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
add_library(ullm_public INTERFACE)
add_library(ullm::ullm ALIAS ullm_public)
target_include_directories(ullm_public INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(ullm_public INTERFACE $<LINK_ONLY:ullm>)
