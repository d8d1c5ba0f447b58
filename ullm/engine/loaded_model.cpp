#include "ullm/engine/loaded_model.h"

#include <utility>

#include "ullm/base/error.h"

namespace ullm {

LoadedModel::LoadedModel(Checkpoint checkpoint)
    : model(std::move(checkpoint)),
      tokenizer(InFile(model.checkpoint().path, [&] { return Tokenizer(model.vocabulary()); })) {}

std::shared_ptr<const LoadedModel> LoadModel(const std::string& path, const LoadOptions& options) {
  return std::make_shared<const LoadedModel>(LoadCheckpoint(path, options));
}

}  // namespace ullm
