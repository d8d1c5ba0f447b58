/* Calls every function of ullm.h as it was in release 72a70a0. Never adapt it to a later header.
 * usage: program SAMPLE_MODEL */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ullm/ullm.h>

static void check(ullm_status status) {
  if (status == ULLM_OK) return;
  fprintf(stderr, "%s\n", ullm_last_error());
  exit(1);
}

/* Prints the text. If `cancel` points to a non-zero int, it cancels instead. */
static int print(const char* text, size_t length, void* cancel) {
  if (cancel != NULL) return *(int*)cancel;
  return fwrite(text, 1, length, stdout) != length;
}

static void use_tokens(const ullm_model* model, ullm_session* session) {
  const size_t vocabulary = ullm_model_vocabulary_size(model);
  const float* logits;
  ullm_token tokens[16];
  char text[32];
  size_t count, length, i, best = 0;

  printf("no buffer: %d\n", ullm_tokenize(model, "It was a", 8, 1, NULL, 0, &count));
  check(ullm_tokenize(model, "It was a", 8, 1, tokens, 16, &count));
  for (i = 0; i < count; ++i) printf("%d ", tokens[i]);
  check(ullm_detokenize(model, tokens, count, 1, text, sizeof text, &length));
  printf("= '%s' (%d bytes)\n", text, (int)length);

  check(ullm_eval(session, tokens, count, &logits));
  for (i = 0; i < vocabulary; ++i) best = logits[i] > logits[best] ? i : best;
  printf("best of %d: %d; ends: %d %d\n", (int)vocabulary, (int)best,
         ullm_model_is_end(model, (ullm_token)best) != 0, ullm_model_is_end(model, 2) != 0);
  check(ullm_session_truncate(session, 2));
  printf("holds %d of %d\n", (int)ullm_session_length(session), (int)ullm_session_context(session));
}

static void generate(ullm_session* session) {
  static const char* const stop[] = {" ", NULL};
  ullm_generate_options options;
  ullm_stop_reason reason;
  int cancel = 1;

  memset(&options, 0, sizeof options);
  options.size = sizeof options;
  options.max_tokens = 8;
  check(ullm_generate(session, "It was a", &options, print, NULL, &reason));
  printf(" [%d]\n", reason);
  check(ullm_generate(session, "It was a", &options, print, &cancel, &reason));
  printf("cancelled [%d]\n", reason);

  check(ullm_chat_reset(session, "Be brief.", "plain"));
  check(ullm_chat(session, "The old man", &options, print, NULL, &reason));
  printf(" [%d]\n", reason);
  printf("no such layout: %d\n", ullm_chat_reset(session, NULL, "no such layout"));

  options.temperature = 0.8F;
  options.top_p = 0.9F;
  options.min_p = 0.05F;
  options.repeat_penalty = 1.1F;
  options.top_k = 20;
  options.seed = 7;
  options.flags = ULLM_GENERATE_IGNORE_EOS;
  check(ullm_generate(session, "She said", &options, print, NULL, &reason));
  printf(" [%d]\n", reason);
  options.stop = stop;
  check(ullm_generate(session, "She said", &options, print, NULL, &reason));
  printf(" [%d]\n", reason);
}

int main(int argc, char** argv) {
  ullm_model_options model_options = {sizeof model_options, NULL, ULLM_MODEL_NO_MMAP};
  ullm_session_options session_options = {sizeof session_options, 64, 2, "scalar", "f32"};
  ullm_model* model;
  ullm_session* session;
  if (argc != 2) return 2;

  printf("version %c\n", ullm_version()[0]);
  printf("no file: %d\n", ullm_model_load("no such file", NULL, &model));
  check(ullm_model_load(argv[1], &model_options, &model));
  check(ullm_session_create(model, &session_options, &session));
  use_tokens(model, session);
  ullm_model_free(model);
  generate(session);
  ullm_session_free(session);
  return 0;
}
