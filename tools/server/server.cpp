#include "tools/server/server.h"

#include <list>
#include <new>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/model/kv_cache.h"

namespace ullm::server {
namespace {

constexpr double kHeartbeatSeconds = 5;
constexpr double kIdleSeconds = 1;
constexpr size_t kMostMethodBytes = 16;  // In the log.

// Call it in a catch block.
HttpError CurrentError() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const Error& error) {
    const Fault fault = error.fault();
    const bool is_ours = fault == Fault::kIo || fault == Fault::kMemory || fault == Fault::kNumeric;
    return {is_ours ? Status::internal_server_error : Status::bad_request, error.what(), "",
            fault == Fault::kContextFull ? "context_length_exceeded" : ""};
  } catch (const std::bad_alloc&) {
    return {Status::service_unavailable, "the server is out of memory"};
  } catch (const std::exception& error) {
    return {Status::internal_server_error, error.what()};
  }
}

// Most messages quote the request, so only those of the server's own faults are logged.
void LogRefusal(std::string_view route, const HttpError& error) {
  Log(Format(
      "{}: {} {}", route, static_cast<int>(error.status),
      error.status >= Status::internal_server_error ? error.what() : ReasonPhrase(error.status)));
}

// --prompt-cache. The file holds the longest preamble since the server started: the tokens before a
// chat's first message, which are its system prompt and tools. It never holds a user's message.
class PreambleCache {
 public:
  // The engine's cache holds what the file does.
  PreambleCache(const std::string& path, Engine& engine)
      : engine_(engine),
        file_(path, engine.fingerprint()),
        saved_(engine.cache().tokens().begin(), engine.cache().tokens().end()) {}

  // As Engine::Start(). The file is loaded again if other prompts have taken its place.
  std::unique_ptr<Generation> Start(const Request& request) {
    std::unique_ptr<Generation> generation = engine_.Start(request);
    preamble_ = PreambleOf(request);
    const size_t shared = SharedPrefix(preamble_, saved_);
    if (shared <= std::max(generation->outcome().cached_tokens, saved_.size() / 2)) {
      return generation;
    }
    generation.reset();
    Try([&] { file_.Load(engine_.cache(), preamble_); });
    return engine_.Start(request);
  }

  // Call it after each pass, since a cache with a sliding window cannot go back far.
  void Update() {
    if (preamble_.empty() || engine_.cache().size() < preamble_.size()) return;
    const std::vector<Token> preamble = std::exchange(preamble_, {});
    const size_t size = engine_.cache().Reusable(SharedPrefix(preamble, engine_.cache().tokens()));
    if (size < preamble.size() || size < longest_) return;
    longest_ = size;
    if (preamble == saved_) return;
    Try([&] {
      KvCache copy = engine_.transformer().NewCache();
      copy.CopyPrefix(engine_.cache(), size);
      file_.Save(copy);
      saved_ = preamble;
    });
  }

 private:
  std::vector<Token> PreambleOf(Request request) const {
    std::vector<Message>& messages = request.messages;
    const bool has_system = !messages.empty() && messages.front().role == kSystemRole;
    if (!has_system && !request.tools) return {};
    messages.resize(has_system ? 1 : 0);
    messages.push_back({kUserRole, ""});
    request.continue_final_message = false;
    return engine_.PromptStart(request).tokens;
  }

  // A reply does not need the file.
  static void Try(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      Log(error.what());
    }
  }

  Engine& engine_;
  CacheFile file_;
  std::vector<Token> saved_;
  std::vector<Token> preamble_;  // Of the current request, until it has been read.
  size_t longest_ = 0;
};

class Server {
 public:
  Server(const ServerOptions& options, EventLoop& loop, Engine& engine)
      : options_(options), loop_(loop), engine_(engine) {
    if (!options.prompt_cache.empty()) preambles_.emplace(options.prompt_cache, engine);
  }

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
    const bool beats = queue_.size() > 1 && now >= next_heartbeat_;
    if (beats || queue_.size() < 2) next_heartbeat_ = now + kHeartbeatSeconds;
    for (auto each = std::next(queue_.begin(), generation_ ? 1 : 0); each != queue_.end();) {
      if ((*each)->IsAbandoned()) {
        Log((*each)->route + ": cancelled while it waited");
        (*each)->connection->Close();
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
      const Request& request = responder.request;
      if (!generation_) {
        generation_ = preambles_ ? preambles_->Start(request) : engine_.Start(request);
      }
      const Delta delta = responder.IsAbandoned() ? generation_->Cancel() : generation_->Next();
      responder.OnPass(delta, *generation_);
      if (preambles_) preambles_->Update();
      return !generation_->done() ||
             EndChoice(responder, std::exchange(generation_, {})->outcome());
    } catch (const std::exception&) {
      LogRefusal(responder.route, CurrentError());
      responder.Fail(CurrentError());
      return false;
    }
  }

  // Returns whether another is wanted.
  static bool EndChoice(Responder& responder, const Outcome& outcome) {
    Usage& usage = responder.usage;
    if (usage.choices++ == 0) {
      usage.prompt_tokens = outcome.prompt_tokens;
      usage.cached_tokens = outcome.cached_tokens;
      usage.reading = outcome.prompt;
    }
    usage.new_tokens += outcome.tokens.size();
    usage.writing.tokens += outcome.generation.tokens;
    usage.writing.seconds += outcome.generation.seconds;
    responder.request.sampling.seed = std::max<uint64_t>(outcome.seed + 1, 1);
    if (usage.choices < responder.choices && !responder.IsAbandoned()) return true;

    Log(Format("{}: prompt {} tokens, {} cached, {:.1f}/s; reply {} tokens, {:.1f}/s; {}",
               responder.route, usage.prompt_tokens, usage.cached_tokens, usage.reading.rate(),
               usage.new_tokens, usage.writing.rate(), NameOf(outcome.reason)));
    responder.Finish();
    return false;
  }

  void Handle(const std::shared_ptr<Connection>& connection) {
    std::string route = "a malformed request";
    bool is_page = false;
    try {
      const std::optional<HttpRequest> request = connection->NextRequest();
      if (!request) return;
      route = Format("{} {}", request->method.substr(0, kMostMethodBytes), Quote(request->path));
      is_page = request->path == "/";
      // The page holds people's conversations, so no other site may read it.
      const Fields cors = is_page ? Fields() : options_.access.CorsHeaders(*request);
      connection->AddHeaders(cors);
      options_.access.CheckSite(*request, !cors.empty());
      if (!cors.empty() && request->method == "OPTIONS") {
        return connection->Send({Status::ok, "text/plain", ""});  // A preflight carries no key.
      }
      if (request->path != "/health") options_.access.CheckKey(*request);
      if (auto responder = (is_page ? page_ : api_)(*request, connection)) {
        responder->route = route;
        Enqueue(std::move(responder));
      }
    } catch (const std::exception&) {
      LogRefusal(route, CurrentError());
      connection->Send((is_page ? PageRefusal : ApiRefusal)(CurrentError()));
    }
  }

  void Enqueue(std::unique_ptr<Responder> responder) {
    if (queue_.size() <= options_.queue) {
      return queue_.emplace_back(std::move(responder))->OnQueued();
    }
    const HttpError error(
        Status::service_unavailable,
        Format("the server is busy and its queue of {} is full; try again later", options_.queue),
        "", "queue_full", {{"Retry-After", "5"}});
    LogRefusal(responder->route, error);
    responder->Fail(error);
  }

  const ServerOptions& options_;
  EventLoop& loop_;
  Engine& engine_;
  std::optional<PreambleCache> preambles_;
  Route api_ = ApiRoute(options_, engine_.tokenizer());
  Route page_ = PageRoute(options_);
  std::list<std::unique_ptr<Responder>> queue_;  // The first is being answered, or is about to be.
  std::unique_ptr<Generation> generation_;       // Of the first.
  double next_heartbeat_ = 0;
};

}  // namespace

Responder::Responder(Request wanted, std::shared_ptr<Connection> client, size_t count)
    : request(std::move(wanted)), connection(std::move(client)), choices(count) {
  request.date = platform::UnixSeconds();
  // The sampler's own choice comes from the clock, which two requests could share.
  uint64_t& seed = request.sampling.seed;
  if (seed == 0) platform::RandomBytes(std::as_writable_bytes(std::span(&seed, 1)));
}

void Log(std::string_view line) {
  platform::PollEntry entry = {.handle = platform::kStandardError, .wants_write = true};
  platform::Poll({&entry, 1}, 0);
  if (entry.writable) cli::PrintStatus(line);
}

void Serve(const ServerOptions& options, EventLoop& loop, Engine& engine, std::string_view ready) {
  Server server(options, loop, engine);
  cli::PrintStatus(ready);
  while (true) server.Step();
}

}  // namespace ullm::server
