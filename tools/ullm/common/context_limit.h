// Messages about text that does not fit in the context.
#ifndef TOOLS_ULLM_COMMON_CONTEXT_LIMIT_H_
#define TOOLS_ULLM_COMMON_CONTEXT_LIMIT_H_

#include <string>
#include <string_view>

#include "tools/console/input.h"
#include "ullm/base/error.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {

// How far --ctx could raise the context, for the end of a message.
std::string ContextAdvice(const Session& session);

// Runs `work`. If it fails because a text does not fit, adds ContextAdvice() to the message.
template <class Work>
auto WithContextAdvice(const Session& session, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kContextFull) throw;
    Fail(error.fault(), "{} ({}); shorten it", error.what(), ContextAdvice(session));
  }
}

// Refuses a text that is far too long, before all of it is read. `role` is its name, such as "the
// prompt". Both arguments must outlive the check.
SizeCheck FitsContext(const Engine& engine, std::string_view role);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_CONTEXT_LIMIT_H_
