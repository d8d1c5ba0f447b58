// What several commands read, show and save.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "tools/console/console.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/file.h"
#include "ullm/base/json.h"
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

// An old machine takes seconds over a prompt of this length.
constexpr size_t kLongPrompt = 32;

void Add(TypeStats& counts, const Matrix& matrix) {
  ++counts.tensors;
  counts.weights += matrix.values();
  counts.bytes += StorageBytes(matrix);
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

std::string Count(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeEngine(const Transformer& transformer) {
  return Format("{} kernels, {}", transformer.kernels().name,
                Count(static_cast<size_t>(transformer.threads()), "thread"));
}

WeightStats CountWeights(const Checkpoint& checkpoint) {
  WeightStats stats;
  stats.name = PrintableText(checkpoint.name.substr(0, checkpoint.name.find('\n')));
  for (const TypeInfo& info : AllTypes()) stats.types.push_back({info.type});
  for (const TensorId slot : TensorsOf(checkpoint)) {
    const Matrix& matrix = checkpoint[slot];
    Add(stats.types[static_cast<size_t>(matrix.type)], matrix);
    Add(stats.total, matrix);
  }
  std::erase_if(stats.types, [](const TypeStats& counts) { return counts.tensors == 0; });
  std::ranges::stable_sort(stats.types, std::ranges::greater(), &TypeStats::bytes);

  // Unless it is the classifier too, a token reads only its own row of the embedding.
  const uint64_t embedding = StorageBytes(checkpoint.embedding);
  stats.token_bytes = stats.total.bytes;
  if (!checkpoint.tied()) stats.token_bytes -= embedding - embedding / checkpoint.shape.vocab;
  return stats;
}

void ShowReading(const Generation& generation, std::optional<Progress>& progress) {
  const size_t unread = generation.unread();
  const size_t done = generation.outcome().prompt.tokens;
  if (unread == 0) return progress.reset();
  if (!progress && unread >= kLongPrompt) progress.emplace(Format("Reading {} tokens", unread));
  if (progress) progress->Update(done, done + unread);
}

std::string JsonLine(const Outcome& outcome) {
  return json::Dump({{"text", PrintableText(outcome.text)},
                     {"stop_reason", NameOf(outcome.reason)},
                     {"prompt_tokens", outcome.prompt_tokens},
                     {"cached_tokens", outcome.cached_tokens},
                     {"generated_tokens", outcome.tokens.size()},
                     {"passes", outcome.passes},
                     {"guessed", outcome.guessed}}) +
         '\n';
}

template <class Work>
void PromptCache::Use(const Work& work) {
  if (path_.empty()) return;
  if (!IsFolder(FolderOf(path_))) {
    if (automatic_) return;  // Saving the transcript reports this.
    Fail(Fault::kIo, "{}: cannot keep a prompt cache there: its folder does not exist", path_);
  }
  try {
    if (!file_) file_.emplace(path_, engine_->fingerprint());
    work(*file_);
  } catch (const Error& error) {
    if (!automatic_) throw;
    PrintNotice(Format("{}; going on without a prompt cache", error.what()));
    path_.clear();
  }
}

void PromptCache::Load(std::optional<std::span<const Token>> prompt) {
  Use([&](CacheFile& file) {
    const std::string fault = file.Load(engine_->cache(), prompt);
    if (!fault.empty()) {
      PrintNotice(Format("{}: {}, so this prompt cache will be rebuilt", path_, fault));
    }
  });
}

void PromptCache::Save() {
  Use([&](CacheFile& file) { file.Save(engine_->cache()); });
}

}  // namespace ullm::cli
