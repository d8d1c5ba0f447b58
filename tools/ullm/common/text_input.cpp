#include "tools/ullm/common/text_input.h"

#include <utility>

#include "tools/console/console.h"
#include "ullm/base/file.h"
#include "ullm/base/format.h"
#include "ullm/text/text_file.h"

namespace ullm::cli {

void WarnUnlessUtf8(std::string_view source, bool is_utf8) {
  if (is_utf8) return;
  PrintNotice(Format("{} is not UTF-8, so the model may misread it; give it as UTF-8", source));
}

std::string ReadTextFile(const std::string& path) {
  FileText file = CleanText(LoadFile(path, Access::kRead).bytes);
  WarnUnlessUtf8(path, file.is_utf8);
  return std::move(file.text);
}

}  // namespace ullm::cli
