// ullm serve: the OpenAI API and a chat page, over HTTP.

#include <algorithm>
#include <memory>
#include <string>

#include "tools/console/console.h"
#include "tools/server/server.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/chat/request.h"

namespace ullm::cli {
namespace {

constexpr uint16_t kDefaultPort = 8080;
constexpr size_t kDefaultQueue = 64;
constexpr uint64_t kMaxDefaultCacheBytes = 512'000'000;

constexpr Option kHost = {"", "--host", "ADDRESS",
                          "the IPv4 address to listen on; default: 127.0.0.1;\n"
                          "0.0.0.0 is every address of this machine"};
constexpr Option kPort = {"", "--port", "N", "0 takes a free one", kDefaultPort};
constexpr Option kApiKey = {"", "--api-key", "KEY", "require this key; default: $ULLM_API_KEY"};
constexpr Option kAllowOrigin = {"", "--allow-origin", "ORIGIN",
                                 "let pages of ORIGIN, such as http://localhost:3000,\n"
                                 "call the API; may be repeated; * is every site"};
constexpr Option kDefaultSystem = {"-y", "--system", "TEXT",
                                   "the system prompt of requests that have none"};
constexpr Option kPreambleCache = {"", "--prompt-cache", "FILE",
                                   "keep the KV cache of a system prompt and tools in\n"
                                   "FILE, so that a restart does not read them again"};
constexpr Option kQueue = {"", "--queue", "N", "requests that may wait", kDefaultQueue};
constexpr Option kCacheMemory = {"", "--cache-memory", "MB",
                                 "for the KV caches of recent conversations; default:\n"
                                 "a quarter of the memory, up to 512"};

// As a browser sends it: in lower case, with no path and no default port.
std::string ReadOrigin(std::string_view typed) {
  std::string origin = server::Lowercase(typed);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin.starts_with("http:") ? origin.ends_with(":80") : origin.ends_with(":443")) {
    origin.erase(origin.rfind(':'));
  }
  const size_t host = origin.find("://");
  if (origin != "*" &&
      (host == std::string::npos || origin.find_first_of("/*, ", host + 3) != std::string::npos)) {
    Fail(Fault::kArgument, "--allow-origin takes one origin such as http://localhost:3000, not {}",
         Quote(typed));
  }
  return origin;
}

server::AccessRules ReadAccessRules(const Arguments& arguments) {
  const std::string address = arguments.Text(kHost).value_or("localhost");
  const auto host = server::ParseHost(address);
  if (!host) {
    Fail(Fault::kArgument, "--host takes an IPv4 address such as 127.0.0.1 or 0.0.0.0, not {}",
         Quote(address));
  }
  const auto key =
      arguments.Has(kApiKey) ? arguments.Text(kApiKey) : platform::Environment("ULLM_API_KEY");
  // An empty key is most likely a variable that was not set, and must not leave the server open.
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (key && (key->empty() || !std::ranges::all_of(*key, is_visible))) {
    Fail(Fault::kArgument, "{} must be one or more ASCII characters, without spaces",
         arguments.Has(kApiKey) ? kApiKey.name : "ULLM_API_KEY");
  }
  std::vector<std::string> origins = arguments.Texts(kAllowOrigin);
  for (std::string& origin : origins) origin = ReadOrigin(origin);
  return {*host, key.value_or(""), origins};
}

std::unique_ptr<server::EventLoop> Listen(platform::SocketAddress address) {
  try {
    return std::make_unique<server::EventLoop>(address);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "cannot listen on {}:{}: {}; try another --host or --port",
         server::FormatHost(address.host), address.port, error.what());
  }
}

void Serve(const Arguments& arguments) {
  const std::string& path = arguments.operands()[0];
  server::ServerOptions options;
  options.model_name = BaseName(path);  // Clients do not learn the server's folders.
  options.access = ReadAccessRules(arguments);
  options.defaults.sampling = ReadSamplerOptions(arguments, kChatSampling);
  options.defaults.stop = ReadStopRules(arguments);
  if (const auto system = arguments.Text(kDefaultSystem)) {
    SetSystemPrompt(options.defaults.messages, *system);
  }
  options.prompt_cache = arguments.Text(kPreambleCache).value_or("");
  options.queue = arguments.Whole<size_t>(kQueue, 0, server::kMaxQueue).value_or(kDefaultQueue);
  const uint16_t port = arguments.Whole<uint16_t>(kPort).value_or(kDefaultPort);
  const auto megabytes = arguments.Whole<uint32_t>(kCacheMemory);
  const uint64_t cache_bytes =
      megabytes ? uint64_t{*megabytes} * 1'000'000
                : std::min(platform::PhysicalMemory() / 4, kMaxDefaultCacheBytes);
  const RunOptions run_options = ReadRunOptions(arguments);
  options.defaults.chat = ReadChatOptions(arguments);
  const DraftOptions draft = ReadDraftOptions(arguments);

  Engine engine(OpenModel(path, ReadLoadOptions(arguments)), run_options, draft, cache_bytes);
  CheckChatOptions(engine, options.defaults.chat);
  PromptCache(engine, options.prompt_cache).Load();
  NoteShortfalls(engine.transformer(), run_options);
  const std::string details = Format("{}; {} of {} tokens", DescribeEngine(engine.transformer()),
                                     Count(engine.most_caches(), "cache"), engine.context());

  if (!server::IsLoopback(options.access.host) && options.access.key.empty()) {
    PrintNotice("warning: without --api-key, anyone who can reach this machine can use the model");
  }
  const auto loop = Listen({options.access.host, port});
  platform::ExitOnInterrupt();
  server::Serve(options, *loop, engine,
                Format("Listening on http://{}:{} ({})", server::FormatHost(options.access.host),
                       loop->address().port, details));
}

}  // namespace

Command ServeCommand() {
  return {{"ullm serve",
           "Serve a model over HTTP: the OpenAI API and a chat page",
           {"MODEL"},
           {{"Server", {kHost, kPort, kApiKey, kAllowOrigin, kQueue, kCacheMemory, kPreambleCache}},
            {"Options", {kDefaultSystem, kMaxTokens, kThink, kTemplate, kTokenizer}},
            SamplingOptions(kChatSampling),
            GeneratingEngineOptions()}},
          Serve};
}

}  // namespace ullm::cli
