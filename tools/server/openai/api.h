// The OpenAI routes, and /health.

#ifndef TOOLS_SERVER_OPENAI_API_H_
#define TOOLS_SERVER_OPENAI_API_H_

#include <cstdint>
#include <memory>
#include <string>

#include "tools/server/job.h"

namespace ullm::server {

HttpResponse ErrorResponse(const HttpError& error);

class Api {
 public:
  Api(std::string model_name, Task defaults);

  // Responds at once, or returns a job that will. Throws to refuse.
  std::unique_ptr<Job> Handle(const HttpRequest& request,
                              const std::shared_ptr<Connection>& connection) const;

 private:
  std::string model_name_;
  Task defaults_;
  uint64_t started_;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_OPENAI_API_H_
