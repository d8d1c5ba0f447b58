#include "tools/ullm/commands/chat/loop.h"

#include <algorithm>
#include <utility>

#include "tools/console/console.h"
#include "tools/ullm/common/context_limit.h"
#include "tools/ullm/common/text_input.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

// Keys are echoed only between slices of reading ahead, so slices grow only while they are quick.
constexpr size_t kSmallestSlice = 4;
constexpr size_t kLargestSlice = 256;
constexpr double kQuickSliceSeconds = 0.06;

ReplyPrinter::Mode ModeFor(const ChatSettings& settings) {
  if (settings.json_lines) return ReplyPrinter::Mode::kJsonLines;
  return settings.schema ? ReplyPrinter::Mode::kVerbatim : ReplyPrinter::Mode::kWrapped;
}

}  // namespace

std::string ReadDocument(const Engine& engine, const std::string& path) {
  constexpr std::string_view kRole = "part of the prompt";
  const std::string text = WithContextAdvice(engine.session(), [&] {
    std::string read = ReadTextFile(path, kRole, FitsContext(engine, "the prompt"));
    if (!read.empty()) InFile(NameOfInput(path), [&] { engine.EncodePrompt(read); });
    return read;
  });
  if (text.empty()) PrintNotice(Format("{} is empty", NameOfInput(path)));
  return text.empty() ? text : text + "\n\n";
}

ChatLoop::ChatLoop(Engine& engine, Conversation& conversation, ChatFiles& files,
                   ChatSettings settings)
    : engine_(engine),
      conversation_(conversation),
      files_(files),
      settings_(std::move(settings)),
      sampler_(settings_.sampling, engine.session().kernels()),
      reader_({Complete, [this] { return ReadAhead(); }}, FitsContext(engine, "the message")),
      printer_(ModeFor(settings_), reader_.interactive()),
      read_ahead_tokens_(kSmallestSlice) {}

void ChatLoop::Run(std::string documents, const std::optional<std::string>& first_message) {
  documents_ = std::move(documents);
  Greet();
  if (first_message) Say(*first_message);

  while (!quitting_) {
    const auto input = WithContextAdvice(engine_.session(), [&] { return reader_.Read(); });
    if (!input) break;
    try {
      Remember(input->text);
      if (input->is_fenced || !RunSlashCommand(input->text)) Say(input->text);
      files_.transcript.Save(conversation_.messages());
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
  const Session& session = engine_.session();
  Remark(Format("{}: {}, context {}", PrintableText(session.model().checkpoint().name),
                DescribeEngine(session), session.context()));
  Remark("/help lists commands. Ctrl-C stops a reply; Ctrl-D leaves.");
  if (conversation_.turns() > 0) {
    const Message& last = conversation_.messages().back();
    Remark(Format("Continuing after {}. The last {}:\n{}", Count(conversation_.turns(), "turn"),
                  conversation_.unanswered() ? "message, which /retry answers" : "reply",
                  PrintableText(last.content)));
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
  try {
    Reply(text);
  } catch (const Error& error) {
    if (error.fault() != Fault::kContextFull || documents_.empty() || !reader_.interactive()) throw;
    Fail(error.fault(), "{}, or drop its files with /undo", error.what());
  }
  documents_.clear();
}

// Answers `message`, or else the last message again.
void ChatLoop::Reply(const std::optional<std::string>& message) {
  const Session& session = engine_.session();
  if (forgotten_unannounced_ > 0) printer_.NoteForgotten(std::exchange(forgotten_unannounced_, 0));
  Request request = {.sampler = sampler_,
                     .stop = settings_.stop,
                     .callbacks = printer_.Begin(),
                     .schema = settings_.schema ? &*settings_.schema : nullptr};
  if (reader_.interactive()) {
    request.callbacks.cancelled = [this] { return reader_.TakeInterrupt(); };
  }
  request.callbacks.on_progress = [&, show = request.callbacks.on_progress](size_t done,
                                                                            size_t total) {
    // A new question is saved at once, because its reply may take minutes.
    if (message) files_.transcript.Save(conversation_.messages());
    show(done, total);
  };
  const Outcome& reply = last_reply_.emplace(WithContextAdvice(session, [&] {
    return message ? conversation_.Say(*message, request) : conversation_.Retry(request);
  }));
  // Saved before the reply's last newline, which tells a script that the turn is over.
  files_.transcript.Save(conversation_.messages());
  printer_.End(reply);
  files_.cache.Save();

  if (reply.reason == StopReason::kCancelled) {
    Remark(reply.tokens.empty() ? "Stopped before the reply; /retry asks again." : "Stopped.");
  } else if (reply.reason == StopReason::kMaxTokens && reader_.interactive()) {
    Remark(Format("Stopped at --max-tokens {}.", settings_.stop.max_tokens));
  } else if (reply.reason == StopReason::kMaxTokens) {
    PrintNotice(Format("the reply was cut at --max-tokens {}", settings_.stop.max_tokens));
  } else if (reply.reason == StopReason::kContextFull) {
    PrintNotice(Format("this turn filled the context of {} tokens ({})", session.context(),
                       ContextAdvice(session)));
  }
}

// Reads a slice of what the next reply will need. Returns whether more is left.
bool ChatLoop::ReadAhead() {
  const bool may_retry = conversation_.unanswered() && documents_.empty();
  if (may_retry && last_reply_) return false;  // The user stopped the reading of this message.
  const std::string& start = may_retry ? conversation_.messages().back().content : documents_;
  Callbacks callbacks;
  callbacks.on_forget = [this](size_t turns) { forgotten_unannounced_ += turns; };
  const double started = platform::MonotonicSeconds();
  try {
    if (!engine_.ReadAhead(conversation_.messages(), start, read_ahead_tokens_, callbacks)) {
      return false;
    }
  } catch (const Error&) {
    return false;  // The next reply will meet the same error, and report it.
  }
  if (platform::MonotonicSeconds() - started < kQuickSliceSeconds) {
    read_ahead_tokens_ = std::min(2 * read_ahead_tokens_, kLargestSlice);
  }
  return true;
}

void ChatLoop::Remark(std::string_view text) const {
  if (reader_.interactive()) PrintStatus(Paint(Style::kDim, text, platform::kStandardError));
}

}  // namespace ullm::cli
