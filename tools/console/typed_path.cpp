#include "tools/console/typed_path.h"

#include "ullm/base/error.h"
#include "ullm/base/path.h"

namespace ullm::cli {
namespace {

bool IsQuote(char c) { return c == '"' || c == '\''; }

// A backslash before anything else is part of the name.
bool IsEscapable(char c) {
  return std::string_view(R"( \'"()[]{}<>&|;$`*?!#~^=,:@%+)").find(c) != std::string_view::npos;
}

std::string Unescape(std::string_view typed) {
  if (!typed.empty() && IsQuote(typed[0])) {
    const bool is_closed = typed.size() > 1 && typed.back() == typed[0];
    std::string name(typed.substr(1, typed.size() - (is_closed ? 2 : 1)));
    constexpr std::string_view kQuotedQuote = R"('\'')";  // As Linux's terminals write it.
    for (size_t at = 0; (at = name.find(kQuotedQuote, at)) != std::string::npos; ++at) {
      name.replace(at, kQuotedQuote.size(), 1, '\'');
    }
    return name;
  }
  std::string name;
  for (size_t i = 0; i < typed.size(); ++i) {
    if (typed[i] == '\\' && i + 1 < typed.size() && IsEscapable(typed[i + 1])) ++i;
    name += typed[i];
  }
  return name;
}

std::string Escape(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    if (c == ' ' || c == '\\' || IsQuote(c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string ExpandHome(const std::string& name) {
  const auto home = platform::Environment("HOME");
  return home && name.starts_with("~/") ? JoinPath(*home, name.substr(2)) : name;
}

}  // namespace

std::string ParseTypedPath(std::string_view typed) { return ExpandHome(Unescape(typed)); }

std::vector<Completion> CompletePath(std::string_view typed) {
  const std::string name = Unescape(typed);
  const std::string folder = name.substr(0, name.rfind('/') + 1);
  const std::string start = name.substr(folder.size());
  std::vector<Completion> completions;
  try {
    for (const FolderEntry& entry : ListFolder(folder.empty() ? "." : ExpandHome(folder))) {
      if (!entry.name.starts_with(start) || (start.empty() && entry.name.starts_with('.'))) {
        continue;
      }
      const bool is_folder = entry.status.kind == platform::FileKind::kFolder;
      const std::string label = is_folder ? entry.name + '/' : entry.name;
      completions.push_back({Escape(folder + label), label});
    }
  } catch (const Error&) {
    return {};  // The folder is missing or unreadable.
  }
  return completions;
}

}  // namespace ullm::cli
