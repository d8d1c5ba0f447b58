#include "tools/ullm/common/engine_options.h"

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/base/error.h"

namespace ullm::cli {

LoadOptions ReadLoadOptions(const Arguments& arguments) {
  LoadOptions options;
  options.tokenizer_path = arguments.Text(kTokenizer).value_or("");
  if (arguments.Has(kNoMmap)) options.access = Access::kRead;
  return options;
}

SessionOptions ReadSessionOptions(const Arguments& arguments) {
  SessionOptions options;
  options.threads = arguments.Whole<int>(kThreads, 1, kMostThreads).value_or(0);
  options.context = arguments.Whole<size_t>(kContext, 1).value_or(0);
  if (const auto name = arguments.Text(kKernels)) options.kernels = &ChooseKernels(*name);
  if (const auto name = arguments.Text(kKv)) options.kv = ChooseKvType(*name);
  return options;
}

void PrintWarnings(const std::string& path, const Vocabulary& vocabulary) {
  for (const std::string& warning : vocabulary.warnings) {
    PrintNotice(Format("{}: {}", path, warning));
  }
}

Checkpoint OpenCheckpoint(const std::string& path, const LoadOptions& options) {
  ExitIfFileShrinks(path);
  Checkpoint checkpoint = LoadCheckpoint(path, options);
  for (const std::string& warning : checkpoint.warnings) PrintNotice(warning);
  PrintWarnings(path, checkpoint.vocabulary);
  return checkpoint;
}

void NoteShortfalls(const Session& session, const SessionOptions& options) {
  const int wanted = options.threads > 0 ? options.threads : platform::CpuCount();
  if (session.threads() < wanted) {
    PrintNotice(Format("could not start {} threads; going on with {}", wanted, session.threads()));
  }
  if (const size_t trained = session.model().shape().context; session.context() > trained) {
    PrintNotice(Format("the model was trained on {} tokens, and may ramble past that", trained));
  }
}

}  // namespace ullm::cli
