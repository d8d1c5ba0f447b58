add_subdirectory(console)
add_subdirectory(eswap)
add_subdirectory(ullm)
