// The options that choose each token and end a text.
#ifndef TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_
#define TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_

#include "tools/console/options.h"
#include "ullm/generate/generate.h"

namespace ullm::cli {

inline constexpr Option kMaxTokens = {"", "--max-tokens", "N", "stop after N new tokens"};

// The help of each gives its value in `defaults`.
OptionGroup SamplingOptions(const SamplerOptions& defaults);
SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults);
StopRules ReadStopRules(const Arguments& arguments);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_
