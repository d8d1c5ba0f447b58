/* For tests: replies through ullm_reply, on one session, to each request on standard input.
 *
 * usage: ullm_reply MODEL TEMPLATE CONTEXT DRAFT_TOKENS MAX_TOKENS TEMPERATURE STOP
 *
 * A request is its seed, its number of messages, and each message's content; the user and the
 * assistant take turns after the system prompt. Each of those, and each reply, ends in a NUL. */
#include <stdio.h>
#include <stdlib.h>
#include <ullm/ullm.h>

enum { kMostMessages = 64, kMostBytes = 4096 };

static char fields[kMostMessages][kMostBytes];

static const char* read_field(char* field) {
  int size = 0;
  int c;
  while ((c = getchar()) > 0 && size + 1 < kMostBytes) field[size++] = (char)c;
  field[size] = '\0';
  return c == 0 ? field : NULL;
}

static int print(const char* text, size_t length, void* file) {
  return fwrite(text, 1, length, (FILE*)file) != length;
}

static void must(ullm_status status) {
  if (status == ULLM_OK) return;
  (void)fprintf(stderr, "%s\n", ullm_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  ullm_session_options run = {0};
  ullm_generate_options options = {0};
  const char* stop[2] = {NULL, NULL};
  ullm_message messages[kMostMessages];
  ullm_model* model;
  ullm_session* session;
  if (argc != 8) return 2;
  run.size = sizeof run;
  run.threads = 1;
  run.context = strtoul(argv[3], NULL, 10);
  run.draft_tokens = strtoul(argv[4], NULL, 10);
  run.flags = run.draft_tokens == 0 ? ULLM_SESSION_NO_DRAFT : 0;
  options.size = sizeof options;
  options.max_tokens = strtoul(argv[5], NULL, 10);
  options.temperature = (float)strtod(argv[6], NULL);
  stop[0] = argv[7];
  options.stop = stop;
  must(ullm_model_load(argv[1], NULL, &model));
  must(ullm_session_create(model, &run, &session));
  must(ullm_chat_reset(session, NULL, argv[2]));

  while (read_field(fields[0]) != NULL && read_field(fields[1]) != NULL) {
    const size_t count = strtoul(fields[1], NULL, 10);
    size_t i;
    options.seed = strtoul(fields[0], NULL, 10);
    for (i = 0; i < count && i < kMostMessages; ++i) {
      messages[i].role = i == 0 ? "system" : i % 2 == 1 ? "user" : "assistant";
      messages[i].content = read_field(fields[i]);
    }
    must(ullm_reply(session, messages, i, &options, print, stdout, NULL));
    if (putchar('\0') == EOF) return 1;
  }
  ullm_session_free(session);
  ullm_model_free(model);
  return 0;
}
