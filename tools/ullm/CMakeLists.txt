add_library(ullm_commands STATIC
  bench.cpp
  bench_timing.cpp
  census.cpp
  chat.cpp
  chat_console.cpp
  chat_loop.cpp
  convert.cpp
  engine.cpp
  generation.cpp
  info.cpp
  line_reader.cpp
  older_spellings.cpp
  perplexity.cpp
  run.cpp
  selftest.cpp
  tokenize.cpp
  word_wrap.cpp
)
target_link_libraries(ullm_commands PUBLIC ullm_console)
target_compile_definitions(ullm_commands PUBLIC ULLM_VERSION="${PROJECT_VERSION}")

# The library has the name ullm already.
add_executable(ullm_program main.cpp)
set_target_properties(ullm_program PROPERTIES OUTPUT_NAME ullm)
target_link_libraries(ullm_program PRIVATE ullm_commands)
