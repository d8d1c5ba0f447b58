#ifndef TOOLS_ULLM_COMMON_OUTCOME_JSON_H_
#define TOOLS_ULLM_COMMON_OUTCOME_JSON_H_

#include <string>

#include "ullm/generate/request.h"

namespace ullm::cli {

// What --json prints for a reply: one line, with its newline.
std::string JsonLine(const Outcome& outcome);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_OUTCOME_JSON_H_
