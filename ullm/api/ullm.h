/* ullm's C interface, for C89 and every later C and C++. api.md is its manual.
 *
 * The library never prints, exits or installs a signal handler, and no exception leaves it. Any
 * number of threads may share a model; a session serves one thread at a time. Text is UTF-8.
 *
 * In an options struct, zero is every field's default: clear it, set `size` to its sizeof, and then
 * set what you need. A null pointer stands for all the defaults.
 */
#ifndef ULLM_ULLM_H_
#define ULLM_ULLM_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ullm_model ullm_model;
typedef struct ullm_session ullm_session;
typedef int ullm_token;

/* Such as "1.1.0". */
const char* ullm_version(void);

/* Errors --------------------------------------------------------------------------------------- */

/* A function that can fail returns a status. After a failure, ullm_last_error gives the cause, the
 * function's results are null or 0 (but see ULLM_ERROR_BUFFER), and the conversation is as it was.
 * The other functions cannot fail, and give null or 0 for a null handle. */
typedef int ullm_status;
#define ULLM_OK 0
#define ULLM_ERROR_ARGUMENT 1     /* The call makes no sense. */
#define ULLM_ERROR_IO 2           /* A file could not be read. */
#define ULLM_ERROR_MALFORMED 3    /* A file is damaged, or is not what it should be. */
#define ULLM_ERROR_UNSUPPORTED 4  /* A file or an option asks for what this version lacks. */
#define ULLM_ERROR_MEMORY 5       /* There is not enough memory or address space. */
#define ULLM_ERROR_CONTEXT_FULL 6 /* The tokens do not fit in the context. */
#define ULLM_ERROR_NUMERIC 7      /* The model computed something that is not a number. */
#define ULLM_ERROR_BUFFER 8       /* The result does not fit in the caller's buffer. */
#define ULLM_ERROR_OTHER 9        /* Such as an exception from a C++ callback. */

/* One line, fit for the user, on this thread's latest failure. It holds until the next one. */
const char* ullm_last_error(void);

/* Models --------------------------------------------------------------------------------------- */

/* Read the weights into memory. A file that shrinks while it is mapped raises SIGBUS. */
#define ULLM_MODEL_NO_MMAP 1UL

typedef struct ullm_model_options {
  size_t size;                /* The struct's sizeof. */
  const char* tokenizer_path; /* Default: the one in the model, or beside it. */
  unsigned long flags;        /* ULLM_MODEL_... */
} ullm_model_options;

/* `path` is any supported file or folder. On failure, *model is null. */
ullm_status ullm_model_load(const char* path, const ullm_model_options* options,
                            ullm_model** model);

/* Takes null. Sessions keep their model alive, so the two may be freed in either order. */
void ullm_model_free(ullm_model* model);

/* The name that the model's files give it. It holds until the model is freed. */
const char* ullm_model_name(const ullm_model* model);

/* The most tokens that it was trained on. A session's context may be shorter. */
size_t ullm_model_context(const ullm_model* model);

/* The bytes of its weights. */
size_t ullm_model_size(const ullm_model* model);

/* How many tokens there are, and so how many logits. */
size_t ullm_model_vocabulary_size(const ullm_model* model);

/* Something odd in the model's files that did not stop it from loading, or null past the last. */
const char* ullm_model_warning(const ullm_model* model, size_t index);

/* Whether `token` ends a text or a turn. */
int ullm_model_is_end(const ullm_model* model, ullm_token token);

/* These two give the size of the whole result even when it does not fit, which is
 * ULLM_ERROR_BUFFER. To ask for the size alone, pass a null buffer and a capacity of 0. */

/* Text never becomes a control token. If it `starts_text`, it gets BOS where the model needs it. */
ullm_status ullm_tokenize(const ullm_model* model, const char* text, size_t length, int starts_text,
                          ullm_token* tokens, size_t capacity, size_t* count);

/* Gives the tokens' bytes as they are, and then a NUL, which `length` does not count. The space
 * that tokenizing puts before a text is dropped after BOS, and at first if `starts_text`. */
ullm_status ullm_detokenize(const ullm_model* model, const ullm_token* tokens, size_t count,
                            int starts_text, char* text, size_t capacity, size_t* length);

/* Sessions: a sequence of tokens on a model ---------------------------------------------------- */

/* Never guess tokens ahead. The text is the same either way. */
#define ULLM_SESSION_NO_DRAFT 1UL
/* Let a model that can think do so before each reply. */
#define ULLM_SESSION_THINK 2UL

typedef struct ullm_session_options {
  size_t size;         /* The struct's sizeof. */
  size_t context;      /* In tokens. Default: the model's, up to a size that suits old machines. */
  size_t threads;      /* Default: one for each CPU. */
  const char* kernels; /* As --kernels. Default: the best that this CPU has. */
  const char* kv;      /* As --kv. Default: "q8" if the model is quantised, and otherwise "f32". */
  const ullm_model*
      draft;           /* A smaller model of the same vocabulary, to guess with. Default: none. */
  size_t draft_tokens; /* As --draft-tokens. */
  unsigned long flags; /* ULLM_SESSION_... */
} ullm_session_options;

/* On failure, *session is null. */
ullm_status ullm_session_create(const ullm_model* model, const ullm_session_options* options,
                                ullm_session** session);

/* Takes null. */
void ullm_session_free(ullm_session* session);

/* How many tokens it can hold, and how many it does. */
size_t ullm_session_context(const ullm_session* session);
size_t ullm_session_length(const ullm_session* session);

/* Forgets all but the first `length` tokens. */
ullm_status ullm_session_truncate(ullm_session* session, size_t length);

/* Appends `tokens`, or none of them if they do not fit. *logits then points at the logits after the
 * last, until the session next changes. It is quicker to pass null if they are not needed. */
ullm_status ullm_eval(ullm_session* session, const ullm_token* tokens, size_t count,
                      const float** logits);

/* Write and read the session's tokens and KV cache, as a prompt cache. Saving again appends only
 * what is new. A cache that is missing, stale or damaged is no error, and gives what tokens it
 * soundly can. A file that is not a cache is ULLM_ERROR_MALFORMED, and is never changed. */
ullm_status ullm_session_save(const ullm_session* session, const char* path);
ullm_status ullm_session_load(ullm_session* session, const char* path);

/* Generating ----------------------------------------------------------------------------------- */

/* Go on past the tokens that end a text. */
#define ULLM_GENERATE_IGNORE_EOS 1UL
/* Let a reply make at most one tool call. */
#define ULLM_GENERATE_ONE_CALL 2UL

/* Gets each stretch of new text: whole characters, no controls but newline and tab, and then a NUL.
 * It also gets "" between steps, so that even a long prompt can be cancelled. Returning anything
 * but 0 cancels, which is no error, and it is not called again. Meanwhile the session is
 * busy: calls that use it fail with ULLM_ERROR_ARGUMENT, and ullm_session_free cancels and waits.
 */
typedef int (*ullm_text_callback)(const char* text, size_t length, void* user_data);

/* Gets how many of a prompt's new tokens have been read, before each batch and after the last. */
typedef void (*ullm_progress_callback)(size_t done, size_t total, void* user_data);

/* Gets each call of a reply that ends in ULLM_STOP_TOOL_CALLS. `arguments` is a JSON object, and
 * `call` is what to send back as a "tool_call" message. It must not use the session. */
typedef void (*ullm_tool_callback)(const char* name, const char* arguments, const char* call,
                                   void* user_data);

typedef struct ullm_generate_options {
  size_t size;             /* The struct's sizeof. */
  size_t max_tokens;       /* New ones. Default: no limit. */
  float temperature;       /* As -t. Default: always take the likeliest token. */
  float top_p;             /* As --top-p. Default: off. */
  float min_p;             /* As --min-p. Default: off. */
  float repeat_penalty;    /* As --repeat-penalty. Default: off. */
  size_t top_k;            /* As --top-k. Default: off. */
  unsigned long seed;      /* Of this reply. Default: from the clock. */
  const char* const* stop; /* Texts that end the output and are left out of it; then a null. */
  unsigned long flags;     /* ULLM_GENERATE_... */
  const char* json_schema; /* The text is JSON that this schema accepts. Default: any text. */
  ullm_progress_callback progress; /* This and the next get the call's `user_data`. */
  ullm_text_callback thinking;     /* Gets what the model thinks before its reply. */
  const char* tools;       /* For ullm_reply: OpenAI's list of tools, as JSON. Default: none. */
  const char* tool_choice; /* "auto", the default, "none", "required", or OpenAI's JSON object. */
  ullm_tool_callback tool_call; /* Needed with `tools`. It gets the call's `user_data`. */
  float frequency_penalty;      /* As --frequency-penalty. Default: off. */
  float presence_penalty;       /* As --presence-penalty. Default: off. */
} ullm_generate_options;

/* Sets the sampling fields as `ullm chat` does, which suits small models. Set `size` first. */
ullm_status ullm_chat_defaults(ullm_generate_options* options);

typedef int ullm_stop_reason;
#define ULLM_STOP_END_TOKEN 1    /* The model ended its text. */
#define ULLM_STOP_TEXT 2         /* One of `stop`. */
#define ULLM_STOP_MAX_TOKENS 3   /* `max_tokens` were written. */
#define ULLM_STOP_CONTEXT_FULL 4 /* No more turns could be dropped. */
#define ULLM_STOP_CANCELLED 5    /* By a callback. */
#define ULLM_STOP_TOOL_CALLS 6   /* The reply ended in calls, which `tool_call` was given. */

/* Continues `prompt`, which is the whole text so far and replaces what the session holds. As far as
 * the two agree, nothing is evaluated again. `reason` may be null. */
ullm_status ullm_generate(ullm_session* session, const char* prompt,
                          const ullm_generate_options* options, ullm_text_callback callback,
                          void* user_data, ullm_stop_reason* reason);

/* Replies to the user's next `message`, in a conversation that the session remembers. When that
 * outgrows the context, the oldest turns go and the system prompt stays. `reason` may be null. */
ullm_status ullm_chat(ullm_session* session, const char* message,
                      const ullm_generate_options* options, ullm_text_callback callback,
                      void* user_data, ullm_stop_reason* reason);

/* Starts a new conversation, with a system prompt and a template's name or file, as for
 * --template. Null stands for the model's own, which a session has until this is called. */
ullm_status ullm_chat_reset(ullm_session* session, const char* system_prompt,
                            const char* chat_template);

/* Write and read the conversation that ullm_chat keeps, as a transcript. */
ullm_status ullm_chat_save(const ullm_session* session, const char* path);
ullm_status ullm_chat_load(ullm_session* session, const char* path);

/* Each "tool_call" message is part of the assistant's reply, and "tool" messages give the calls'
 * results in order. */
typedef struct ullm_message {
  const char* role;    /* "system" first if at all, and then "user" and "assistant" in turn. */
  const char* content; /* Never null. */
} ullm_message;

/* As ullm_chat, for a conversation that the caller keeps. The last message is the user's or a
 * tool's. As far as the messages agree with what the session holds, nothing is evaluated again. */
ullm_status ullm_reply(ullm_session* session, const ullm_message* messages, size_t count,
                       const ullm_generate_options* options, ullm_text_callback callback,
                       void* user_data, ullm_stop_reason* reason);

typedef struct ullm_usage {
  size_t size;             /* Set it to the struct's sizeof before the call. */
  size_t prompt_tokens;    /* That the model saw before it wrote. */
  size_t cached_tokens;    /* Those of the prompt that were not read again. */
  size_t generated_tokens; /* Thinking included. */
  size_t passes;           /* Over the weights, after the prompt. */
  size_t guessed;          /* Tokens that were guessed rightly, each of which saved a pass. */
  size_t forgotten_turns;  /* The oldest turns of the conversation, which the model did not see. */
  size_t json_cut; /* 1 if JSON was closed early for lack of room, or was left unfinished. */
} ullm_usage;

/* What the session's last ullm_generate, ullm_chat or ullm_reply took. */
ullm_status ullm_session_usage(const ullm_session* session, ullm_usage* usage);

#ifdef __cplusplus
}
#endif

#endif /* ULLM_ULLM_H_ */
