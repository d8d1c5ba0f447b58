# What the programs share: the terminal, the command line and the way that they end.
add_library(ullm_console STATIC console.cpp options.cpp program.cpp progress.cpp suggest.cpp)
target_link_libraries(ullm_console PUBLIC ullm)
