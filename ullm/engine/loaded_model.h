#ifndef ULLM_ENGINE_LOADED_MODEL_H_
#define ULLM_ENGINE_LOADED_MODEL_H_

#include <memory>
#include <string>

#include "ullm/formats/load.h"
#include "ullm/model/model.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// A model with its tokenizer. Immutable, so any number of engines and threads may share one.
struct LoadedModel {
  explicit LoadedModel(Checkpoint checkpoint);

  Model model;
  Tokenizer tokenizer;
};

// Errors name the file.
std::shared_ptr<const LoadedModel> LoadModel(const std::string& path,
                                             const LoadOptions& options = {});

}  // namespace ullm

#endif  // ULLM_ENGINE_LOADED_MODEL_H_
