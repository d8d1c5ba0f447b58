#include "tools/ullm/common/output.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

// An old machine takes seconds over a prompt of this length.
constexpr size_t kLongPrompt = 32;

void Add(TypeStats& counts, const Matrix& matrix) {
  ++counts.tensors;
  counts.weights += uint64_t{matrix.rows} * matrix.columns;
  counts.bytes += StorageBytes(matrix);
}

}  // namespace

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
    const Matrix& matrix = WeightsOf(checkpoint, slot);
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

void PromptProgress::Update(const Generation& generation) {
  const size_t unread = generation.unread();
  const size_t done = generation.outcome().prompt.tokens;
  if (unread == 0) return Clear();
  if (!progress_ && unread >= kLongPrompt) progress_.emplace(Format("Reading {} tokens", unread));
  if (progress_) progress_->Update(done, done + unread);
}

std::string WithRemedy(const Error& error) {
  switch (error.setting()) {
    case Setting::kTokenizer:
      return Format("{}; name the model's tokenizer with -z", error.what());
    case Setting::kChatTemplate:
      return Format("{}; choose another with --template", error.what());
    case Setting::kContext:
      return Format("{}; --ctx sets the context's size", error.what());
    default:
      return error.what();
  }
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
    const CacheLoad load = file.Load(engine_->cache(), prompt);
    if (load.state == CacheState::kStale || load.state == CacheState::kDamaged) {
      PrintNotice(Format("{}: {}, so this prompt cache will be rebuilt", path_, load.reason));
    }
  });
}

void PromptCache::Save() {
  Use([&](CacheFile& file) { file.Save(engine_->cache()); });
}

}  // namespace ullm::cli
