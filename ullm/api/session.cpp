#include <algorithm>
#include <cstring>

#include "ullm/api/boundary.h"
#include "ullm/model/cache_file.h"

namespace ullm::api {
namespace {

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
