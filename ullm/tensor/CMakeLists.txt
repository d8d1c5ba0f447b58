target_sources(ullm PRIVATE decode.cpp encode.cpp matrix.cpp type.cpp)
