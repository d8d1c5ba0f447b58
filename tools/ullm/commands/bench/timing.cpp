#include "tools/ullm/commands/bench/timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/pages.h"
#include "ullm/tensor/random.h"

namespace ullm::cli {
namespace {

constexpr size_t kFirstPrompt = 8;
constexpr size_t kLongestRun = 64;
constexpr size_t kFewestRuns = 2;
constexpr size_t kMostRuns = 5;

template <class Work>
double Time(const Work& work) {
  const double start = platform::MonotonicSeconds();
  work();
  return std::max(platform::MonotonicSeconds() - start, 1e-9);
}

std::vector<Token> RandomTokens(const Session& session, size_t count) {
  Noise noise(count);
  std::vector<Token> tokens(std::min(count, session.context() - session.tokens().size()));
  for (Token& token : tokens) {
    token = static_cast<Token>(noise.Below(session.model().shape().vocab));
  }
  return tokens;
}

// One token at a time, each chosen greedily from the logits before it, as `run` does.
void Generate(Session& session, std::span<const Token> tokens) {
  Token token = tokens.front();
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::span<const float> logits = session.Eval({&token, 1});
    token = static_cast<Token>(session.kernels().argmax(logits.data(), logits.size()));
  }
}

// Times work(), and then forgets the tokens that it added.
template <class Work>
double TimeAndUndo(Session& session, const Work& work) {
  const size_t depth = session.tokens().size();
  const double taken = Time(work);
  session.Truncate(depth);
  return taken;
}

// Calls run(tokens) a few times, with `length` tokens or as many as there is time for.
template <class Run>
std::optional<Speed> Measure(Session& session, std::optional<size_t> length, double seconds,
                             double token_seconds, const Run& run) {
  const double affordable = std::clamp<double>(seconds / kMostRuns / token_seconds, 1, kLongestRun);
  const std::vector<Token> tokens =
      RandomTokens(session, length.value_or(static_cast<size_t>(affordable)));
  if (tokens.empty()) return std::nullopt;

  std::vector<double> speeds;
  double taken = 0;
  while (speeds.size() < kFewestRuns || (speeds.size() < kMostRuns && seconds >= taken)) {
    taken = TimeAndUndo(session, [&] { run(tokens); });
    seconds -= taken;
    speeds.push_back(static_cast<double>(tokens.size()) / taken);
  }

  const auto runs = static_cast<double>(speeds.size());
  const double mean = std::accumulate(speeds.begin(), speeds.end(), 0.0) / runs;
  double squares = 0;
  for (const double speed : speeds) squares += (speed - mean) * (speed - mean);
  return Speed{mean, std::sqrt(squares / (runs - 1)), speeds.size(), tokens.size()};
}

// The shortest of a few passes that give every token's logits, as checking guesses does.
std::optional<double> TimePass(Session& session, size_t count, double seconds) {
  const std::vector<Token> tokens = RandomTokens(session, count);
  if (tokens.size() < count) return std::nullopt;
  double shortest = INFINITY;
  for (size_t run = 0; run < kMostRuns && (run == 0 || seconds > shortest); ++run) {
    const double taken = TimeAndUndo(session, [&] {
      session.EvalEach(tokens, [&](size_t /*index*/, std::span<const float> logits) {
        session.kernels().argmax(logits.data(), logits.size());
      });
    });
    seconds -= taken;
    shortest = std::min(shortest, taken);
  }
  return shortest;
}

// Touches every cache line, in four streams, as the kernels do. A CPU that follows streams by
// itself may be better left to it, so prefetching is a choice.
void ReadLines(std::span<const std::byte> bytes, size_t line, size_t prefetch_ahead) {
  const size_t quarter = bytes.size() / 4 / line * line - line;  // Out of step in the cache.
  for (size_t offset = 0; offset < quarter; offset += line) {
    for (size_t stream = 0; stream < 4; ++stream) {
      const std::byte* at = bytes.data() + stream * quarter + offset;
      if (prefetch_ahead != 0) __builtin_prefetch(at + prefetch_ahead);
      static_cast<void>(*reinterpret_cast<const volatile char*>(at));
    }
  }
}

}  // namespace

void EvaluateFirstPrompt(Session& session) { session.Eval(RandomTokens(session, kFirstPrompt)); }

Speeds MeasureSpeeds(Session& session, const Lengths& lengths, double seconds) {
  const auto generate = [&](std::span<const Token> tokens) { Generate(session, tokens); };
  const auto prompt = [&](std::span<const Token> tokens) { session.Eval(tokens); };
  session.Truncate(0);
  if (lengths.depth > 0) session.Feed(RandomTokens(session, lengths.depth));

  const double pass_seconds = seconds / 20;
  const double token_seconds = TimePass(session, 1, pass_seconds).value_or(seconds);
  // A prompt's tokens share each weight, so more of them fit in the same time.
  constexpr double kPromptAdvantage = 2.5;
  const double run_seconds = 0.4 * seconds;
  Speeds speeds = {
      Measure(session, lengths.prompt, run_seconds, token_seconds / kPromptAdvantage, prompt),
      Measure(session, lengths.generation, run_seconds, token_seconds, generate),
      {}};
  for (size_t i = 0; i < kPassSizes.size(); ++i) {
    if (const auto taken = TimePass(session, kPassSizes[i], pass_seconds)) {
      speeds.passes[i] = *taken / token_seconds;
    }
  }
  return speeds;
}

double MeasureBandwidth(int threads) {
  // Beyond any cache, yet not so much that a small Mac swaps.
  constexpr uint64_t kLeast = 16 << 20;
  constexpr uint64_t kMost = 256 << 20;
  const Buffer<std::byte> buffer(std::clamp(platform::PhysicalMemory() / 16, kLeast, kMost));
  std::ranges::fill(buffer.span(), std::byte{1});  // Untouched pages are all one page of zeros.

  const size_t line = platform::Features().cache_line;
  const size_t share = buffer.size() / static_cast<size_t>(threads);
  double fastest = INFINITY;
  for (const size_t prefetch_ahead : {0, 256, 1024, 0, 256, 1024}) {
    const auto read = [&](int part) {
      ReadLines(buffer.span().subspan(static_cast<size_t>(part) * share, share), line,
                prefetch_ahead);
    };
    fastest = std::min(fastest, Time([&] { platform::parallel_for(threads, read); }));
  }
  return static_cast<double>(buffer.size()) / fastest;
}

}  // namespace ullm::cli
