#include "tools/server/server.h"

#include <new>
#include <utility>

#include "tools/console/console.h"
#include "ullm/base/error.h"

namespace ullm::server {
namespace {

constexpr double kHeartbeatSeconds = 5;
constexpr double kIdleSeconds = 1;

// Call it in a catch block.
HttpError CurrentError() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const Error& error) {
    switch (error.fault()) {
      case Fault::kContextFull:
        return {Status::kBadRequest, error.what(), "", "context_length_exceeded"};
      case Fault::kArgument:
      case Fault::kMalformed:
      case Fault::kUnsupported:
        return {Status::kBadRequest, error.what()};
      default:
        return {Status::kInternalError, error.what()};
    }
  } catch (const std::bad_alloc&) {
    return {Status::kUnavailable, "the server is out of memory"};
  } catch (const std::exception& error) {
    return {Status::kInternalError, error.what()};
  }
}

// Only to a terminal, because a pipe that nobody reads would stop the server once it is full.
void Log(const Outcome& outcome) {
  if (!platform::IsTerminal(platform::kStandardError)) return;
  cli::PrintStatus(Format("{} tokens in the prompt, {} cached; {} written at {:.1f} a second; {}",
                          outcome.prompt_tokens, outcome.cached_tokens, outcome.tokens.size(),
                          outcome.generation.rate(), NameOf(outcome.reason)));
}

}  // namespace

Server::Server(const ServerOptions& options, EventLoop& loop, EnginePool& engines)
    : options_(options),
      loop_(loop),
      engines_(engines),
      api_(options.model_name, options.defaults),
      page_(options.model_name, options.defaults) {}

void Server::Run() {
  while (true) {
    Poll(jobs_.empty() ? kIdleSeconds : 0);
    if (jobs_.empty()) continue;
    Answer(*jobs_.front());
    jobs_.pop_front();
  }
}

void Server::Poll(double seconds) {
  loop_.Turn(seconds, *this);
  const double now = platform::MonotonicSeconds();
  const bool beats = now >= next_heartbeat_;
  if (beats || jobs_.size() < 2) next_heartbeat_ = now + kHeartbeatSeconds;
  if (jobs_.empty()) return;
  for (auto job = std::next(jobs_.begin()); job != jobs_.end();) {
    if ((*job)->IsAbandoned()) {
      (*job)->connection().Close();
      job = jobs_.erase(job);
    } else {
      if (beats) (*job)->OnWaiting();
      ++job;
    }
  }
}

void Server::Answer(Job& job) {
  Callbacks callbacks;
  callbacks.on_text = [&](std::string_view text) { job.OnText(text); };
  callbacks.on_thinking = [&](std::string_view text) { job.OnThinking(text); };
  callbacks.on_progress = [&](size_t done, size_t total) { job.OnProgress(done, total); };
  callbacks.cancelled = [&] {
    Poll(0);
    return job.IsAbandoned();
  };
  try {
    if (job.IsAbandoned()) return job.connection().Close();
    const Outcome outcome = engines_.Run(job.task(), callbacks);
    job.Finish(outcome);
    Log(outcome);
  } catch (const std::exception&) {
    job.Fail(CurrentError());
  }
}

void Server::Handle(const HttpRequest& request, const std::shared_ptr<Connection>& connection) {
  try {
    std::unique_ptr<Job> job = Route(request, connection);
    if (job == nullptr) return;
    if (jobs_.size() <= options_.queue) return jobs_.emplace_back(std::move(job))->OnQueued();
    job->Fail(
        {Status::kUnavailable,
         Format("the server is busy and its queue of {} is full; try again later", options_.queue),
         "",
         "queue_full",
         {{"Retry-After", "5"}}});
  } catch (const std::exception&) {
    const HttpError error = CurrentError();
    connection->Send(request.path == "/" ? Page::Refusal(error) : Refusal(error));
  }
}

// Responds at once, or returns a job that will.
std::unique_ptr<Job> Server::Route(const HttpRequest& request,
                                   const std::shared_ptr<Connection>& connection) {
  options_.access.CheckSite(request);
  if (request.path != "/health") options_.access.CheckKey(request);
  return request.path == "/" ? page_.Handle(request, connection) : api_.Handle(request, connection);
}

}  // namespace ullm::server
