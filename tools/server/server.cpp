#include "tools/server/server.h"

#include <list>
#include <new>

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
    const Fault fault = error.fault();
    const bool is_ours = fault == Fault::kIo || fault == Fault::kMemory || fault == Fault::kNumeric;
    return {is_ours ? Status::kInternalError : Status::kBadRequest, error.what(), "",
            fault == Fault::kContextFull ? "context_length_exceeded" : ""};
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

class Server {
 public:
  Server(const ServerOptions& options, EventLoop& loop, Engine& engine)
      : options_(options), loop_(loop), engine_(engine) {}

  void Step() {
    loop_.Turn(queue_.empty() ? kIdleSeconds : 0, std::bind_front(&Server::Handle, this));
    TendWaiting();
    if (queue_.empty() || Advance(*queue_.front())) return;
    generation_.reset();
    queue_.pop_front();
  }

 private:
  void TendWaiting() {
    const double now = platform::MonotonicSeconds();
    const bool beats = now >= next_heartbeat_;
    if (beats || queue_.size() < 2) next_heartbeat_ = now + kHeartbeatSeconds;
    for (auto each = std::next(queue_.begin(), generation_ ? 1 : 0); each != queue_.end();) {
      if ((*each)->IsAbandoned()) {
        (*each)->connection().Close();
        each = queue_.erase(each);
      } else {
        if (beats) (*each)->OnWaiting();
        ++each;
      }
    }
  }

  // Makes one pass. Returns whether the response needs more.
  bool Advance(Responder& responder) {
    try {
      if (!generation_) generation_ = engine_.Start(responder.request());
      const Delta delta = responder.IsAbandoned() ? generation_->Cancel() : generation_->Next();
      responder.OnPass(delta, *generation_);
      if (!generation_->done()) return true;
      responder.Finish(generation_->outcome());
      Log(generation_->outcome());
    } catch (const std::exception&) {
      responder.Fail(CurrentError());
    }
    return false;
  }

  void Handle(const std::shared_ptr<Connection>& connection) {
    bool is_page = false;
    try {
      const std::optional<HttpRequest> request = connection->NextRequest();
      if (!request) return;
      is_page = request->path == "/";
      options_.access.CheckSite(*request);
      if (request->path != "/health") options_.access.CheckKey(*request);
      std::unique_ptr<Responder> responder = (is_page ? page_ : api_)(*request, connection);
      if (responder == nullptr) return;
      if (queue_.size() <= options_.queue) {
        return queue_.emplace_back(std::move(responder))->OnQueued();
      }
      const std::string message =
          Format("the server is busy and its queue of {} is full; try again later", options_.queue);
      responder->Fail({Status::kUnavailable, message, "", "queue_full", {{"Retry-After", "5"}}});
    } catch (const std::exception&) {
      connection->Send((is_page ? PageRefusal : ApiRefusal)(CurrentError()));
    }
  }

  const ServerOptions& options_;
  EventLoop& loop_;
  Engine& engine_;
  Route api_ = ApiRoute(options_);
  Route page_ = PageRoute(options_);
  std::list<std::unique_ptr<Responder>> queue_;  // The first is being answered, or is about to be.
  std::unique_ptr<Generation> generation_;       // Of the first.
  double next_heartbeat_ = 0;
};

}  // namespace

Responder::Responder(Request request, std::shared_ptr<Connection> connection)
    : request_(std::move(request)), connection_(std::move(connection)) {
  request_.date = platform::UnixSeconds();
  // The sampler's own choice comes from the clock, which two requests could share.
  uint64_t& seed = request_.sampling.seed;
  if (seed == 0) platform::RandomBytes(std::as_writable_bytes(std::span(&seed, 1)));
}

void Serve(const ServerOptions& options, EventLoop& loop, Engine& engine) {
  for (Server server(options, loop, engine);;) server.Step();
}

}  // namespace ullm::server
