// From a prompt to a stream of text.
#ifndef ULLM_GENERATE_GENERATE_H_
#define ULLM_GENERATE_GENERATE_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/generate/prompt.h"
#include "ullm/generate/sampler.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// Appends `prompt` to the session, and generates until a rule, the context or the caller stops it.
// A prompt that is empty or does not fit is an Error. Nothing needs the logits after the last new
// token, so the session may lack it; to go on, begin the next prompt with what it lacks.
Outcome Generate(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                 std::span<const Token> prompt, const StopRules& rules, const Callbacks& callbacks);

}  // namespace ullm

#endif  // ULLM_GENERATE_GENERATE_H_
