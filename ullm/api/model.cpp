// Models and sessions, and the calls that work in tokens.
#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "ullm/api/boundary.h"
#include "ullm/model/kv_cache.h"

namespace ullm::api {
namespace {

LoadOptions ToLoadOptions(const ullm_model_options& options) {
  CheckFlags(options.flags, ULLM_MODEL_NO_MMAP);
  return {.tokenizer_path = options.tokenizer_path != nullptr ? options.tokenizer_path : "",
          .access = (options.flags & ULLM_MODEL_NO_MMAP) != 0 ? Access::kRead : Access::kMap};
}

template <class T>
void Deliver(std::span<const T> result, std::span<T> buffer) {
  if (result.size() > buffer.size()) {
    Fail(Fault::kBuffer, "the result needs a capacity of {}, and the buffer has {}", result.size(),
         buffer.size());
  }
  std::ranges::copy(result, buffer.begin());
}

RunOptions ToRunOptions(const ullm_session_options& options) {
  if (options.threads > size_t{kMostThreads}) {
    Fail(Fault::kArgument, "`threads` is {}; give at most {}", options.threads, kMostThreads);
  }
  return {.context = options.context,
          .threads = static_cast<int>(options.threads),
          .kernels = options.kernels != nullptr ? &ChooseKernels(options.kernels) : nullptr,
          .kv = options.kv != nullptr ? ChooseKvType(options.kv) : std::nullopt};
}

DraftOptions ToDraftOptions(const ullm_session_options& options) {
  if ((options.flags & ULLM_SESSION_NO_DRAFT) != 0) return {.tokens = 0};
  return {.tokens = options.draft_tokens != 0 ? options.draft_tokens : kDefaultDraftTokens,
          .model = options.draft != nullptr ? options.draft->loaded : nullptr};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_model_load(const char* path, const ullm_model_options* options,
                            ullm_model** model) {
  return Guarded([&] {
    *NotNull(model, "model") = nullptr;
    const LoadOptions load = ToLoadOptions(ReadOptions(options));
    *model =
        new ullm_model{std::make_shared<LoadedModel>(LoadCheckpoint(NotNull(path, "path"), load))};
  });
}

void ullm_model_free(ullm_model* model) { delete model; }

const char* ullm_model_name(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.checkpoint().name.c_str() : nullptr;
}

size_t ullm_model_context(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.shape().context : 0;
}

size_t ullm_model_size(const ullm_model* model) {
  if (model == nullptr) return 0;
  const Checkpoint& checkpoint = model->loaded->model.checkpoint();
  uint64_t bytes = 0;
  for (const TensorId id : TensorsOf(checkpoint)) bytes += StorageBytes(checkpoint[id]);
  return static_cast<size_t>(bytes);
}

size_t ullm_model_vocabulary_size(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.shape().vocab : 0;
}

const char* ullm_model_warning(const ullm_model* model, size_t index) {
  if (model == nullptr) return nullptr;
  const std::vector<std::string>& warnings = model->loaded->model.checkpoint().warnings;
  return index < warnings.size() ? warnings[index].c_str() : nullptr;
}

int ullm_model_is_end(const ullm_model* model, ullm_token token) {
  return model != nullptr && EndsText(model->loaded->tokenizer, token);
}

ullm_status ullm_tokenize(const ullm_model* model, const char* text, size_t length, int starts_text,
                          ullm_token* tokens, size_t capacity, size_t* count) {
  return Guarded([&] {
    *NotNull(count, "count") = 0;
    const Tokenizer& tokenizer = NotNull(model, "model")->loaded->tokenizer;
    const std::string_view input(ArrayOf(text, length, "text").data(), length);
    const auto result = starts_text != 0 ? EncodePrompt(tokenizer, input) : tokenizer.Encode(input);
    *count = result.size();
    Deliver<Token>(result, ArrayOf(tokens, capacity, "tokens"));
  });
}

ullm_status ullm_detokenize(const ullm_model* model, const ullm_token* tokens, size_t count,
                            int starts_text, char* text, size_t capacity, size_t* length) {
  return Guarded([&] {
    *NotNull(length, "length") = 0;
    const LoadedModel& loaded = *NotNull(model, "model")->loaded;
    for (const Token token : ArrayOf(tokens, count, "tokens")) loaded.model.shape().Check(token);
    const std::string result = loaded.tokenizer.Decode({tokens, count}, starts_text != 0);
    *length = result.size();
    Deliver<char>({result.c_str(), result.size() + 1}, ArrayOf(text, capacity, "text"));
  });
}

ullm_status ullm_session_create(const ullm_model* model, const ullm_session_options* options,
                                ullm_session** session) {
  return Guarded([&] {
    *NotNull(session, "session") = nullptr;
    const auto& loaded = NotNull(model, "model")->loaded;
    const ullm_session_options given = ReadOptions(options);
    CheckFlags(given.flags, ULLM_SESSION_NO_DRAFT | ULLM_SESSION_THINK);
    *session = new ullm_session{Engine(loaded, ToRunOptions(given), ToDraftOptions(given)),
                                {.think = (given.flags & ULLM_SESSION_THINK) != 0}};
  });
}

void ullm_session_free(ullm_session* session) {
  if (session != nullptr && session->is_busy) {
    session->is_freed = true;
  } else {
    delete session;
  }
}

size_t ullm_session_context(const ullm_session* session) {
  return session != nullptr ? session->engine.context() : 0;
}

size_t ullm_session_length(const ullm_session* session) {
  return session != nullptr ? session->engine.cache().size() : 0;
}

ullm_status ullm_session_truncate(ullm_session* session, size_t length) {
  return Guarded([&] {
    Engine& engine = Idle(session).engine;
    const auto held = engine.cache().tokens();
    const auto kept = held.first(std::min(length, held.size()));
    // A model with a sliding window may have to read the tokens again.
    const std::vector<Token> wanted(kept.begin(), kept.end());
    engine.transformer().Feed(engine.cache(), engine.cache().Rewind(wanted));
  });
}

ullm_status ullm_eval(ullm_session* session, const ullm_token* tokens, size_t count,
                      const float** logits) {
  return Guarded([&] {
    if (logits != nullptr) *logits = nullptr;
    Engine& engine = Idle(session).engine;
    if (count == 0) Fail(Fault::kArgument, "there are no tokens to evaluate");
    const auto batch = ArrayOf(tokens, count, "tokens");
    if (logits == nullptr) return engine.transformer().Feed(engine.cache(), batch);
    *logits = engine.transformer().Eval(engine.cache(), batch).data();
  });
}

ullm_status ullm_session_save(const ullm_session* session, const char* path) {
  return Guarded([&] {
    const Engine& engine = Idle(session).engine;
    CacheFile(NotNull(path, "path"), engine.fingerprint()).Save(engine.cache());
  });
}

ullm_status ullm_session_load(ullm_session* session, const char* path) {
  return Guarded([&] {
    Engine& engine = Idle(session).engine;
    CacheFile(NotNull(path, "path"), engine.fingerprint()).Load(engine.cache());
  });
}

ullm_status ullm_session_usage(const ullm_session* session, ullm_usage* usage) {
  return Guarded([&] {
    ullm_usage known = session != nullptr ? session->usage : ullm_usage();
    known.size = SizeOfStruct(NotNull(usage, "usage"));
    std::memcpy(usage, &known, std::min(known.size, sizeof known));
    NotNull(session, "session");
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
