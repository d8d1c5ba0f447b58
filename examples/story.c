/* Continues a prompt with any model that ullm reads:
 *
 *   cc story.c $(pkg-config --cflags --libs ullm) -o story
 *   ./story sample.gguf "It was"
 */
#include <stdio.h>
#include <ullm/ullm.h>

/* Cancels once nobody is reading. */
static int print(const char* text, size_t length, void* stream) {
  return fwrite(text, 1, length, stream) != length || fflush(stream) != 0;
}

int main(int argc, char** argv) {
  ullm_model* model = NULL;
  ullm_session* session = NULL;
  ullm_generate_options options = {0};
  ullm_status status;

  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL PROMPT\n", argv[0]);
    return 2;
  }
  options.size = sizeof options;
  options.max_tokens = 40;

  status = ullm_model_load(argv[1], NULL, &model);
  if (status == ULLM_OK) status = ullm_session_create(model, NULL, &session);
  if (status == ULLM_OK) {
    fputs(argv[2], stdout);
    status = ullm_generate(session, argv[2], &options, print, stdout, NULL);
    putchar('\n');
  }
  if (status != ULLM_OK) fprintf(stderr, "%s\n", ullm_last_error());

  ullm_session_free(session);
  ullm_model_free(model);
  return status != ULLM_OK;
}
