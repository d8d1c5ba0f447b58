// Reads the body of a request for a completion.

#ifndef TOOLS_SERVER_OPENAI_REQUEST_H_
#define TOOLS_SERVER_OPENAI_REQUEST_H_

#include <string_view>

#include "tools/server/job.h"

namespace ullm::server {

struct CompletionRequest {
  Task task;
  bool streams = false;
  bool includes_usage = false;
};

// Unknown members are ignored, and null is the default. Any fault is an HttpError that names the
// member, as is a member that would change the reply and is not served.
CompletionRequest ReadCompletionRequest(std::string_view text, bool is_chat, const Task& defaults);

}  // namespace ullm::server

#endif  // TOOLS_SERVER_OPENAI_REQUEST_H_
