target_sources(ullm PRIVATE continuation.cpp conversation.cpp generate.cpp perplexity.cpp
                            ranking.cpp sampler.cpp stop_filter.cpp transcript.cpp)
