#include "tools/ullm/commands/chat/loop.h"

#include <algorithm>
#include <utility>

#include "tools/ullm/common/input.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

// Keys are echoed only between slices of reading ahead, so slices grow only while they are quick.
constexpr size_t kSmallestSlice = 4;
constexpr size_t kLargestSlice = 256;
constexpr double kQuickSliceSeconds = 0.06;

ReplyPrinter::Mode ModeFor(const Request& settings, bool json_lines) {
  if (json_lines) return ReplyPrinter::Mode::kJsonLines;
  return settings.schema ? ReplyPrinter::Mode::kVerbatim : ReplyPrinter::Mode::kWrapped;
}

}  // namespace

std::string ReadDocument(const Engine& engine, const std::string& path, bool may_be_empty) {
  Request request;
  WithContextAdvice(engine, [&] {
    request.text = ReadTextFile(path, "part of the prompt", FitsContext(engine, "the prompt"));
    if (request.text.empty()) return;
    InFile(NameOfInput(path), [&] { Prompt(engine.tokenizer(), request, engine.context()); });
  });
  if (request.text.empty() && !may_be_empty) PrintNotice(Format("{} is empty", NameOfInput(path)));
  return request.text.empty() ? "" : request.text + "\n\n";
}

ChatLoop::ChatLoop(Engine& engine, Transcript chat, ChatFiles& files, Request settings,
                   bool json_lines)
    : engine_(engine),
      files_(files),
      request_(std::move(settings)),
      seed_(request_.sampling.seed != 0 ? request_.sampling.seed : SeedFromClock()),
      set_options_(std::move(chat.settings)),
      envelope_(std::move(chat.envelope)),
      reader_({Complete, [this] { return ReadAhead(); }}, FitsContext(engine, "the message")),
      printer_(ModeFor(request_, json_lines), reader_.interactive()),
      read_ahead_tokens_(kSmallestSlice) {
  request_.messages = std::move(chat.messages);
}

void ChatLoop::Run(std::string documents, const std::optional<std::string>& first_message) {
  documents_ = std::move(documents);
  Greet();
  if (first_message) Say(*first_message);

  while (!quitting_) {
    const auto input = WithContextAdvice(engine_, [&] { return reader_.Read(); });
    if (!input) break;
    ahead_.reset();
    try {
      Remember(input->text);
      if (input->is_fenced || !RunSlashCommand(input->text)) Say(input->text);
      SaveChanges();
    } catch (const Error& error) {
      // A person can try again, unless no reply can be shown. A script must not go on after an
      // error.
      if (!reader_.interactive() || printer_.output_failed()) throw;
      printer_.BreakLine();
      PrintNotice(error.what());
    }
  }
  // A script that gave a document and no message means the document to be the message.
  if (!quitting_ && !reader_.interactive() && !documents_.empty()) Say("");
}

void ChatLoop::Greet() {
  Remark(Format("{}: {}, context {}", PrintableText(engine_.model().checkpoint().name),
                DescribeEngine(engine_.transformer()), engine_.context()));
  Remark("/help lists commands. Ctrl-C stops a reply; Ctrl-D leaves.");
  if (const size_t turns = CountTurns(request_.messages); turns > 0) {
    Remark(Format("Continuing after {}. The last {}:\n{}", Count(turns, "turn"),
                  IsUnanswered(request_.messages) ? "message, which /retry answers" : "reply",
                  PrintableText(request_.messages.back().content)));
  }
  if (reader_.editor() == nullptr || !files_.typed_lines) return;
  try {
    for (const std::string& line : files_.typed_lines->TypedLines()) {
      reader_.editor()->AddToHistory(line);
    }
  } catch (const Error& error) {
    PrintNotice(error.what());
  }
}

void ChatLoop::Remember(const std::string& line) {
  if (reader_.editor() == nullptr || !reader_.editor()->AddToHistory(line) || !files_.typed_lines) {
    return;
  }
  try {
    files_.typed_lines->SaveTypedLine(line);
  } catch (const Error&) {
    files_.typed_lines.reset();  // Autosave reports a folder that cannot be written.
  }
}

void ChatLoop::Say(const std::string& message) {
  WarnUnlessUtf8("the message", IsUtf8(message));
  std::string text = documents_ + message;
  if (message.empty()) text.erase(text.find_last_not_of('\n') + 1);
  request_.messages.push_back(
      {std::string(kUserRole), text, std::min(documents_.size(), text.size())});
  std::unique_ptr<Generation> generation;
  try {
    generation = Start();
  } catch (const Error& error) {
    request_.messages.pop_back();
    if (error.fault() != Fault::kContextFull || documents_.empty() || !reader_.interactive()) throw;
    Fail(error.fault(), "{}, or drop its files with /undo", error.what());
  }
  documents_.clear();
  SaveChanges();  // At once, because the reply may take minutes.
  Reply(*generation);
}

std::unique_ptr<Generation> ChatLoop::Start() {
  request_.sampling.seed = SeedOfTurn(seed_, request_.messages);
  request_.date = platform::UnixSeconds();
  return WithContextAdvice(engine_, [&] { return engine_.Start(request_); });
}

void ChatLoop::SaveChanges() {
  if (files_.transcript.is_on()) files_.transcript.Save(AsTranscript());
}

void ChatLoop::Reply(Generation& generation) {
  const Outcome& reply = generation.outcome();
  printer_.Begin();
  while (!generation.done()) {
    const size_t known = std::exchange(forgotten_turns_, reply.forgotten_turns);
    if (forgotten_turns_ > known) {
      printer_.BreakLine();
      PrintNotice(Format("the context is full, so the model forgets {}",
                         Count(forgotten_turns_ - known, "old turn")));
    }
    printer_.ShowProgress(generation);
    const bool stops = reader_.interactive() && reader_.TakeInterrupt();
    printer_.Show(stops ? generation.Cancel() : generation.Next());
  }
  last_reply_ = reply;
  if (reply.reason != StopReason::kCancelled || !reply.tokens.empty()) {
    request_.messages.push_back({std::string(kAssistantRole), reply.text});
  }
  // Saved before the reply's last newline, which tells a script that the turn is over.
  SaveChanges();
  printer_.End(reply);
  files_.cache.Save();

  if (reply.reason == StopReason::kCancelled) {
    Remark(reply.tokens.empty()
               ? "Stopped before the reply; /retry asks again, and /undo takes it back."
               : "Stopped.");
  } else if (reply.reason == StopReason::kMaxTokens && reader_.interactive()) {
    Remark(Format("Stopped at --max-tokens {}.", request_.stop.max_tokens));
  } else if (reply.reason == StopReason::kMaxTokens) {
    PrintNotice(Format("the reply was cut at --max-tokens {}", request_.stop.max_tokens));
  } else if (reply.reason == StopReason::kContextFull) {
    PrintNotice(Format("this turn filled the context of {} tokens ({})", engine_.context(),
                       ContextAdvice(engine_)));
  }
}

// What the next prompt begins with, whatever is typed. Empty if that prompt will be refused.
PromptTokens ChatLoop::NextPromptStart() const {
  Request request = request_;
  request.date = platform::UnixSeconds();
  if (!IsUnanswered(request.messages) || !documents_.empty()) {
    request.messages.push_back({std::string(kUserRole), documents_, documents_.size()});
  }
  try {
    return PromptStart(engine_.tokenizer(), std::move(request), engine_.context());
  } catch (const Error&) {
    return {};
  }
}

// Reads a slice of what the next reply will need. Returns whether more is left.
bool ChatLoop::ReadAhead() {
  if (IsUnanswered(request_.messages) && last_reply_) {
    return false;  // The user stopped its reading.
  }
  if (!ahead_) ahead_ = NextPromptStart().tokens;
  const double started = platform::MonotonicSeconds();
  const size_t left = engine_.ReadAhead(*ahead_, read_ahead_tokens_);
  if (left > 0 && platform::MonotonicSeconds() - started < kQuickSliceSeconds) {
    read_ahead_tokens_ = std::min(2 * read_ahead_tokens_, kLargestSlice);
  }
  return left > 0;
}

void ChatLoop::Remark(std::string_view text) const {
  if (reader_.interactive()) PrintStatus(Paint(Style::kDim, text, platform::kStandardError));
}

}  // namespace ullm::cli
