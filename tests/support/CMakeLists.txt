add_executable(ullm_logits logits_main.cpp)
target_link_libraries(ullm_logits PRIVATE ullm_console)

# The Mac OS X builds have no C library for a C program.
if(ULLM_PLATFORM STREQUAL "posix")
  add_executable(ullm_reply reply_main.c)
  target_link_libraries(ullm_reply PRIVATE ullm)
endif()
