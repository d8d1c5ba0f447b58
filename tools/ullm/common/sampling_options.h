// The options that choose each token and end a text.
#ifndef TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_
#define TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_

#include "tools/console/options.h"
#include "ullm/generate/request.h"
#include "ullm/generate/sampler.h"

namespace ullm::cli {

inline constexpr Option kMaxTokens = {"", "--max-tokens", "N", "stop after N new tokens"};

// The help of each gives its value in `defaults`.
OptionGroup SamplingOptions(const SamplerOptions& defaults);
SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults);
StopRules ReadStopRules(const Arguments& arguments, StopRules defaults = {});

// As options: "-t 0.4 --top-k 40 ...". The seed is left out.
std::string DescribeSampling(const SamplerOptions& options);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_SAMPLING_OPTIONS_H_
