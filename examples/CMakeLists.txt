# A project of its own, as a user's would be: cmake -B build -DCMAKE_PREFIX_PATH=WHERE_ULLM_IS
cmake_minimum_required(VERSION 3.21)
project(story LANGUAGES C)

if(NOT TARGET ullm::ullm)
  find_package(ullm 1.0 REQUIRED)
endif()

add_executable(story story.c)
target_link_libraries(story PRIVATE ullm::ullm)

add_executable(tools tools.c)
target_link_libraries(tools PRIVATE ullm::ullm)
