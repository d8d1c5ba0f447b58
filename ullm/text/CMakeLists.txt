target_sources(ullm PRIVATE text_file.cpp utf8.cpp)
