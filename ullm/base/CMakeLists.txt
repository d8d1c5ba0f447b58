target_sources(ullm PRIVATE file.cpp format.cpp pages.cpp path.cpp reader.cpp)
