#include "tools/ullm/common/input.h"

#include <optional>
#include <utility>

#include "tools/console/console.h"
#include "ullm/base/file.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

FileText Clean(std::string_view bytes, std::string_view role) {
  try {
    return CleanText(AsBytes(bytes));
  } catch (const Error& error) {
    Fail(error.fault(), "cannot use it as {}: {}", role,
         bytes.starts_with("GGUF") ? "it is a GGUF model" : error.what());
  }
}

}  // namespace

void WarnUnlessUtf8(std::string_view source, bool is_utf8) {
  if (is_utf8) return;
  PrintNotice(Format("{} is not UTF-8, so the model may misread it; give it as UTF-8", source));
}

std::string NameOfInput(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string ReadTextFile(const std::string& path, std::string_view role, const SizeCheck& check) {
  const std::string name = NameOfInput(path);
  std::optional<UniqueHandle> opened;
  if (path != "-" && IsFolder(path)) Fail(Fault::kIo, "{}: it is a folder, not a file", path);
  if (path != "-") opened.emplace(OpenFile(path));
  const SizeCheck check_start = [&](std::string_view start) {
    InFile(name, [&] {
      const std::string text = Clean(start, role).text;
      if (check) check(text);
    });
  };
  std::string bytes;
  while (ReadMore(opened ? opened->get() : platform::kStandardInput, name, bytes, check_start)) {
  }

  FileText file = InFile(name, [&] { return Clean(bytes, role); });
  WarnUnlessUtf8(name, file.is_utf8);
  if (file.text.starts_with(R"({\rtf)")) {
    PrintNotice(
        Format("{} is rich text (RTF), so the model will read its markup; save it as plain "
               "text (in TextEdit, Format > Make Plain Text)",
               name));
  }
  return std::move(file.text);
}

std::string ContextAdvice(const Engine& engine) {
  const size_t most = engine.model().shape().context;
  if (engine.context() >= most) return "this model has no more";
  return Format("--ctx can raise it to {}", most);
}

SizeCheck FitsContext(const Engine& engine, std::string_view role) {
  return [&engine, role](std::string_view start) {
    const size_t context = engine.context();
    if (!engine.tokenizer().FarExceeds(start, context)) return;
    Fail(Fault::kContextFull, "{0} has more than {1} tokens and the context holds {1}", role,
         context);
  };
}

}  // namespace ullm::cli
