// File names that are typed at a prompt, where no shell has expanded them.
#ifndef TOOLS_CONSOLE_TYPED_PATH_H_
#define TOOLS_CONSOLE_TYPED_PATH_H_

#include <string>
#include <string_view>
#include <vector>

#include "tools/console/editor/editor.h"

namespace ullm::cli {

// Removes quotes, undoes the backslashes that Terminal adds to a dropped file, and expands "~/".
std::string ParseTypedPath(std::string_view typed);

// The files and folders that `typed` could be the start of, each escaped as ParseTypedPath()
// expects.
std::vector<Completion> CompletePath(std::string_view typed);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_TYPED_PATH_H_
