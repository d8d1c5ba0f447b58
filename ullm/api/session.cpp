#include <algorithm>
#include <cstring>

#include "ullm/api/handles.h"
#include "ullm/model/cache_file.h"

namespace ullm::api {
namespace {

SessionOptions ToSessionOptions(const ullm_session_options& options) {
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
    *session = new ullm_session{Engine(loaded, ToSessionOptions(given), ToDraftOptions(given)),
                                (given.flags & ULLM_SESSION_THINK) != 0};
  });
}

void ullm_session_free(ullm_session* session) { delete session; }

size_t ullm_session_context(const ullm_session* session) {
  return session != nullptr ? session->engine.session().context() : 0;
}

size_t ullm_session_length(const ullm_session* session) {
  return session != nullptr ? session->engine.session().tokens().size() : 0;
}

ullm_status ullm_session_truncate(ullm_session* session, size_t length) {
  return Guarded([&] {
    Session& engine = NotNull(session, "session")->engine.session();
    if (length < engine.tokens().size()) engine.Truncate(length);
  });
}

ullm_status ullm_eval(ullm_session* session, const ullm_token* tokens, size_t count,
                      const float** logits) {
  return Guarded([&] {
    if (logits != nullptr) *logits = nullptr;
    Session& engine = NotNull(session, "session")->engine.session();
    if (count == 0) Fail(Fault::kArgument, "there are no tokens to evaluate");
    const auto batch = ArrayOf(tokens, count, "tokens");
    if (logits == nullptr) return engine.Feed(batch);
    *logits = engine.Eval(batch).data();
  });
}

ullm_status ullm_session_save(const ullm_session* session, const char* path) {
  return Guarded([&] {
    const Session& held = NotNull(session, "session")->engine.session();
    CacheFile(NotNull(path, "path"), held.model()).Save(held);
  });
}

ullm_status ullm_session_load(ullm_session* session, const char* path) {
  return Guarded([&] {
    Session& held = NotNull(session, "session")->engine.session();
    CacheFile(NotNull(path, "path"), held.model()).Load(held);
  });
}

ullm_status ullm_session_usage(const ullm_session* session, ullm_usage* usage) {
  return Guarded([&] {
    ullm_usage known = NotNull(session, "session")->usage;
    known.size = SizeOfStruct(NotNull(usage, "usage"));
    std::memcpy(usage, &known, std::min(known.size, sizeof known));
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
