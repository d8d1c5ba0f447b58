#include "tools/ullm/common/outcome_json.h"

#include <nlohmann/json.hpp>

#include "ullm/base/json.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {

std::string JsonLine(const Outcome& outcome) {
  return json::Dump({{"text", PrintableText(outcome.text)},
                     {"stop_reason", NameOf(outcome.reason)},
                     {"prompt_tokens", outcome.prompt_tokens},
                     {"cached_tokens", outcome.cached_tokens},
                     {"generated_tokens", outcome.tokens.size()},
                     {"passes", outcome.passes},
                     {"guessed", outcome.guessed}}) +
         '\n';
}

}  // namespace ullm::cli
