#include "tools/ullm/common/remedy.h"

namespace ullm::cli {

std::string WithRemedy(const Error& error) {
  switch (error.setting()) {
    case Setting::kTokenizer:
      return Format("{}; name the model's tokenizer with -z", error.what());
    case Setting::kChatLayout:
      return Format("{}; choose a layout with --template", error.what());
    case Setting::kContext:
      return Format("{}; --ctx sets the context's size", error.what());
    default:
      return error.what();
  }
}

}  // namespace ullm::cli
