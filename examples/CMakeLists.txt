# A project of its own, as a user's would be: cmake -B build -DCMAKE_PREFIX_PATH=WHERE_ULLM_IS
cmake_minimum_required(VERSION 3.21)
project(story LANGUAGES C)

if(NOT TARGET ullm::ullm)
  find_package(ullm 1.1 REQUIRED)
endif()

foreach(example story chat tools)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE ullm::ullm)
endforeach()
