target_sources(ullm PRIVATE decode.cpp encode.cpp matrix.cpp random.cpp type.cpp)
