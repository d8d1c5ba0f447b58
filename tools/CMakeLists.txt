add_subdirectory(console)
add_subdirectory(ullm)
