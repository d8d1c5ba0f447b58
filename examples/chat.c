/* Replies to each line of standard input, as `ullm chat` does:
 *
 *   cc chat.c $(pkg-config --cflags --libs ullm) -o chat
 *   ./chat model.gguf [SEED]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ullm/ullm.h>

/* Cancels once nobody is reading. */
static int print(const char* text, size_t length, void* stream) {
  return fwrite(text, 1, length, stream) != length || fflush(stream) != 0;
}

static ullm_status converse(ullm_session* session, unsigned long seed) {
  static char line[65536];
  ullm_generate_options options = {0};
  ullm_usage usage = {0};
  size_t forgotten = 0;
  ullm_status status;

  options.size = sizeof options;
  options.max_tokens = 200;
  options.seed = seed;
  usage.size = sizeof usage;
  status = ullm_chat_defaults(&options);
  while (status == ULLM_OK && fgets(line, sizeof line, stdin) != NULL) {
    line[strcspn(line, "\r\n")] = '\0';
    if (line[0] == '\0') continue;
    status = ullm_chat(session, line, &options, print, stdout, NULL);
    putchar('\n');
    if (status == ULLM_OK) status = ullm_session_usage(session, &usage);
    if (usage.forgotten_turns > forgotten) {
      fprintf(stderr, "(%lu old turns are forgotten)\n", (unsigned long)usage.forgotten_turns);
    }
    forgotten = usage.forgotten_turns;
    if (seed != 0) ++options.seed;
  }
  return status;
}

int main(int argc, char** argv) {
  ullm_model* model = NULL;
  ullm_session* session = NULL;
  ullm_status status;

  if (argc != 2 && argc != 3) {
    fprintf(stderr, "usage: %s MODEL [SEED]\n", argv[0]);
    return 2;
  }
  status = ullm_model_load(argv[1], NULL, &model);
  if (status == ULLM_OK) status = ullm_session_create(model, NULL, &session);
  if (status == ULLM_OK) {
    fprintf(stderr, "%s: %.1f MB, context %lu\n", ullm_model_name(model),
            (double)ullm_model_size(model) / 1e6, (unsigned long)ullm_session_context(session));
    status = converse(session, argc == 3 ? strtoul(argv[2], NULL, 10) : 0);
  }
  if (status != ULLM_OK) fprintf(stderr, "%s\n", ullm_last_error());

  ullm_session_free(session);
  ullm_model_free(model);
  return status != ULLM_OK;
}
