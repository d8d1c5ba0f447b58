cmake_minimum_required(VERSION 3.21)
project(ullm VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Llama models on big-endian PowerPC")

option(ULLM_TESTS "Build the test suites" OFF)
option(ULLM_WERROR "Treat compiler warnings as errors" OFF)
option(ULLM_PRECOMPILE "Build faster, with precompiled headers and a unity file for each folder" OFF)
set(ULLM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(ULLM_PLATFORM posix CACHE STRING "The folder under platform/ that talks to the system")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# Each folder adds its own sources to this one library.
add_library(ullm STATIC)
target_include_directories(ullm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(ullm PUBLIC $<BUILD_INTERFACE:ullm_dependencies>)

file(GLOB ULLM_PLATFORM_COMMON CONFIGURE_DEPENDS platform/common/*.cpp)
add_subdirectory(platform/${ULLM_PLATFORM})
add_subdirectory(ullm)

# A project that embeds ullm wants only the library.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_subdirectory(tools)
if(ULLM_PLATFORM STREQUAL "posix")
  add_subdirectory(examples)
endif()

include(cmake/Precompile.cmake)
include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(ULLM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
