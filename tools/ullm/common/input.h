// Text that the user supplies: prompts, messages and documents, and what to say if it is too long.
#ifndef TOOLS_ULLM_COMMON_INPUT_H_
#define TOOLS_ULLM_COMMON_INPUT_H_

#include <string>
#include <string_view>

#include "tools/console/input.h"
#include "ullm/base/error.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {

void WarnUnlessUtf8(std::string_view source, bool is_utf8);

// "standard input" for "-", and otherwise the path.
std::string NameOfInput(const std::string& path);

// A text file, or standard input for "-", in UTF-8 with LF line ends. Warns about other encodings
// and rich text. Errors name the file and its `role`. Reading stops as soon as `check` throws.
std::string ReadTextFile(const std::string& path, std::string_view role = "the text",
                         const SizeCheck& check = {});

// How far --ctx could raise the context, for the end of a message.
std::string ContextAdvice(const Engine& engine);

// Runs `work`. If it fails because a text does not fit, adds ContextAdvice() to the message.
template <class Work>
auto WithContextAdvice(const Engine& engine, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kContextFull) throw;
    Fail(error.fault(), "{} ({}); shorten it", error.what(), ContextAdvice(engine));
  }
}

// Refuses a text that is far too long, before all of it is read. `role` is its name, such as "the
// prompt". Both arguments must outlive the check.
SizeCheck FitsContext(const Engine& engine, std::string_view role);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_INPUT_H_
