#include "tools/ullm/common/context_limit.h"

#include "ullm/base/format.h"

namespace ullm::cli {

std::string ContextAdvice(const Session& session) {
  const size_t most = session.model().shape().context;
  if (session.context() >= most) return "this model has no more";
  return Format("--ctx can raise it to {}", most);
}

SizeCheck FitsContext(const Engine& engine, std::string_view role) {
  return [&engine, role](std::string_view start) {
    const size_t context = engine.session().context();
    if (!engine.loaded().tokenizer.FarExceeds(start, context)) return;
    Fail(Fault::kContextFull, "{0} has more than {1} tokens and the context holds {1}", role,
         context);
  };
}

}  // namespace ullm::cli
