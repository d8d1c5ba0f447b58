// The library reports causes. This names the options that remove them.
#ifndef TOOLS_ULLM_COMMON_REMEDY_H_
#define TOOLS_ULLM_COMMON_REMEDY_H_

#include <string>

#include "ullm/base/error.h"

namespace ullm::cli {

// The message of `error`, followed by the option for its Setting if it has one.
std::string WithRemedy(const Error& error);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_REMEDY_H_
