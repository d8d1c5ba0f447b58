#ifndef TOOLS_ULLM_COMMON_GENERATION_H_
#define TOOLS_ULLM_COMMON_GENERATION_H_

#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/sampling_options.h"
#include "tools/ullm/common/status.h"
#include "tools/ullm/common/text_input.h"
#include "ullm/generate/prompt.h"

#endif  // TOOLS_ULLM_COMMON_GENERATION_H_
