// What the opaque handles hold.
#ifndef ULLM_API_HANDLES_H_
#define ULLM_API_HANDLES_H_

#include <memory>

#include "ullm/api/boundary.h"
#include "ullm/engine/conversation.h"

struct ullm_model {
  std::shared_ptr<const ullm::LoadedModel> loaded;
};

struct ullm_session {
  ullm::Engine engine;
  bool thinks;
  bool has_layout = false;
  ullm::Conversation conversation{engine};
  ullm_usage usage = {};
};

#endif  // ULLM_API_HANDLES_H_
