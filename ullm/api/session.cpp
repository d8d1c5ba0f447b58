#include "ullm/api/handles.h"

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

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_session_create(const ullm_model* model, const ullm_session_options* options,
                                ullm_session** session) {
  return Guarded([&] {
    *NotNull(session, "session") = nullptr;
    const auto& loaded = NotNull(model, "model")->loaded;
    const SessionOptions chosen = ToSessionOptions(ReadOptions(options));
    *session = new ullm_session{loaded, Session(loaded->model, chosen), std::nullopt};
  });
}

void ullm_session_free(ullm_session* session) { delete session; }

size_t ullm_session_context(const ullm_session* session) {
  return session != nullptr ? session->engine.context() : 0;
}

size_t ullm_session_length(const ullm_session* session) {
  return session != nullptr ? session->engine.tokens().size() : 0;
}

ullm_status ullm_session_truncate(ullm_session* session, size_t length) {
  return Guarded([&] {
    Session& engine = NotNull(session, "session")->engine;
    if (length < engine.tokens().size()) engine.Truncate(length);
  });
}

ullm_status ullm_eval(ullm_session* session, const ullm_token* tokens, size_t count,
                      const float** logits) {
  return Guarded([&] {
    if (logits != nullptr) *logits = nullptr;
    Session& engine = NotNull(session, "session")->engine;
    if (count == 0) Fail(Fault::kArgument, "there are no tokens to evaluate");
    const auto batch = ArrayOf(tokens, count, "tokens");
    if (logits == nullptr) return engine.Feed(batch);
    *logits = engine.Eval(batch).data();
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
