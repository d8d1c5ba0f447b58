// What the opaque handles hold.
#ifndef ULLM_API_HANDLES_H_
#define ULLM_API_HANDLES_H_

#include <memory>
#include <optional>
#include <utility>

#include "ullm/api/boundary.h"
#include "ullm/chat/conversation.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm::api {

// A model's handle and its sessions own this together.
struct LoadedModel {
  explicit LoadedModel(Checkpoint checkpoint)
      : model(std::move(checkpoint)), tokenizer(model.vocabulary()) {}

  Model model;
  Tokenizer tokenizer;
};

}  // namespace ullm::api

struct ullm_model {
  std::shared_ptr<const ullm::api::LoadedModel> loaded;
};

struct ullm_session {
  std::shared_ptr<const ullm::api::LoadedModel> loaded;
  ullm::Session engine;
  std::optional<ullm::Conversation> conversation;
};

#endif  // ULLM_API_HANDLES_H_
