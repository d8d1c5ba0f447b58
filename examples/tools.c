/* Lets a model that was trained to call tools, such as granite-4.0-350m, read the clock:
 *
 *   cc tools.c $(pkg-config --cflags --libs ullm) -o tools
 *   ./tools granite.gguf "What is the current time in UTC?"
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ullm/ullm.h>

#define MOST_MESSAGES 16

static const char tools[] =
    "[{\"type\": \"function\", \"function\": {\"name\": \"get_current_time\","
    " \"description\": \"Get the current time in a time zone.\","
    " \"parameters\": {\"type\": \"object\", \"required\": [\"zone\"],"
    " \"properties\": {\"zone\": {\"type\": \"string\", \"enum\": [\"local\", \"UTC\"]}}}}}]";

static ullm_message messages[MOST_MESSAGES];
static size_t count;

static void add(const char* role, const char* content) {
  const size_t size = strlen(content) + 1;
  char* copy = malloc(size);
  if (copy == NULL) abort();
  messages[count].role = role;
  messages[count++].content = memcpy(copy, content, size);
}

static int print(const char* text, size_t length, void* stream) {
  return fwrite(text, 1, length, stream) != length || fflush(stream) != 0;
}

/* The name is one of the tools', and the arguments keep to its schema. */
static void run(const char* name, const char* arguments, const char* call, void* stream) {
  const time_t now = time(NULL);
  char result[64];
  strftime(result, sizeof result, "%Y-%m-%d %H:%M",
           strstr(arguments, "UTC") != NULL ? gmtime(&now) : localtime(&now));
  fprintf(stream, "[%s %s: %s]\n", name, arguments, result);
  add("tool_call", call);
  add("tool", result);
}

int main(int argc, char** argv) {
  ullm_model* model = NULL;
  ullm_session* session = NULL;
  ullm_generate_options options = {0};
  ullm_stop_reason reason = ULLM_STOP_TOOL_CALLS;
  ullm_status status;

  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL QUESTION\n", argv[0]);
    return 2;
  }
  options.size = sizeof options;
  options.max_tokens = 200;
  options.flags = ULLM_GENERATE_ONE_CALL;
  options.tools = tools;
  options.tool_call = run;
  add("user", argv[2]);

  status = ullm_model_load(argv[1], NULL, &model);
  if (status == ULLM_OK) status = ullm_session_create(model, NULL, &session);
  while (status == ULLM_OK && reason == ULLM_STOP_TOOL_CALLS) {
    if (count + 2 > MOST_MESSAGES) options.tool_choice = "none";
    status = ullm_reply(session, messages, count, &options, print, stdout, &reason);
  }
  putchar('\n');
  if (status != ULLM_OK) fprintf(stderr, "%s\n", ullm_last_error());

  while (count > 0) free((void*)messages[--count].content);
  ullm_session_free(session);
  ullm_model_free(model);
  return status != ULLM_OK;
}
