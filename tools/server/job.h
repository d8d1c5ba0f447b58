// A request for text, from when it is queued until it is answered.

#ifndef TOOLS_SERVER_JOB_H_
#define TOOLS_SERVER_JOB_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/server/http/connection.h"
#include "ullm/chat/message.h"
#include "ullm/generate/json_schema/schema.h"
#include "ullm/generate/request.h"
#include "ullm/generate/sampler.h"

namespace ullm::server {

struct Task {
  std::vector<Message> messages;  // If there are none, `prompt` is continued.
  std::string prompt;
  SamplerOptions sampling;
  StopRules stop;
  std::optional<JsonSchema> schema;
  bool forgets = false;  // Whether old turns may leave a full context.

  bool is_chat() const { return !messages.empty(); }
};

// Layouts expect the roles to take turns, so a message joins the last one if their role is the
// same.
inline void AppendMessage(std::vector<Message>& messages, std::string_view role, std::string text) {
  if (!messages.empty() && messages.back().role == role) {
    messages.back().content.append("\n\n").append(text);
  } else {
    messages.push_back({std::string(role), std::move(text)});
  }
}

// Each route has a subclass that writes its response.
class Job {
 public:
  Job(Task task, std::shared_ptr<Connection> connection)
      : task_(std::move(task)), connection_(std::move(connection)) {}
  virtual ~Job() = default;

  const Task& task() const { return task_; }
  Connection& connection() const { return *connection_; }
  virtual bool IsAbandoned() const { return connection_->has_left(); }

  virtual void OnQueued() {}
  virtual void OnWaiting() = 0;  // Every few seconds in the queue.
  virtual void OnProgress(size_t done, size_t total) = 0;
  virtual void OnThinking(std::string_view text) = 0;
  virtual void OnText(std::string_view text) = 0;

  // One of these ends the response.
  virtual void Finish(const Outcome& outcome) = 0;
  virtual void Fail(const HttpError& error) = 0;

 private:
  Task task_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_JOB_H_
