target_sources(ullm PRIVATE forward.cpp kv_cache.cpp model.cpp plan.cpp rope.cpp session.cpp team.cpp)
