// The parts of `ullm chat`: what it keeps on disk, its two sides, and its loop.
#ifndef TOOLS_ULLM_COMMANDS_CHAT_CHAT_H_
#define TOOLS_ULLM_COMMANDS_CHAT_CHAT_H_

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/console/editor.h"
#include "tools/ullm/common/common.h"
#include "ullm/chat/request.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {

// The folder, in the user's state folder, that holds past conversations, one prompt cache for each
// model, and the lines that were typed.
class History {
 public:
  // Empty if the user has no state folder. Nothing is created until something is saved.
  // `engine` must outlive it.
  static std::optional<History> Of(const Engine& engine);

  // The model's conversation that was saved last.
  std::optional<std::string> LatestTranscript() const;

  // An unused path. Creates the folder, and deletes the oldest caches that exceed its limit.
  std::string NewTranscript() const;

  std::string CachePath() const;

  std::vector<std::string> TypedLines() const;  // Oldest first.
  void SaveTypedLine(const std::string& line) const;
  void ForgetTypedLines(const Message& message) const;  // Those that gave this message.

 private:
  History(std::string folder, const Engine& engine)
      : folder_(std::move(folder)), engine_(&engine) {}

  std::string FileName() const;
  std::string SizedName() const;
  std::string OwnName() const {
    return Format("{}.{:08x}", FileName(), engine_->fingerprint() >> 32);
  }
  void PruneCaches() const;
  void WriteTypedLines(std::span<const std::string> lines) const;

  std::string folder_;
  const Engine* engine_;
};

// Keeps a conversation on disk as it changes: in a named transcript, in the History, or nowhere.
// It never replaces another conversation: that stays, and this one goes to a new file.
class Autosave {
 public:
  Autosave() = default;
  explicit Autosave(std::string name) : name_(std::move(name)) {}
  explicit Autosave(History history) : history_(std::move(history)) {}

  // Reads `path`, which is the named transcript or one in the History. Later saves replace it.
  Transcript Resume(const std::string& path);

  // Only if is_on(). A failure is an Error for a named transcript. For the History it is a notice,
  // given once.
  void Save(const Transcript& transcript);

  void StartNewConversation();

  bool is_on() const { return history_ || !name_.empty(); }
  const std::string& path() const { return path_; }  // Empty if there is no file yet.

 private:
  void Write(const Transcript& transcript);
  void ChooseNewPath(std::string_view reason);

  std::string name_;
  std::optional<History> history_;
  std::string path_;
  std::optional<platform::FileStatus> status_;  // Of the file as it was last read or written here.
  Transcript saved_;
  bool has_failed_ = false;
};

inline constexpr std::string_view kBlanks = " \t\n";

struct Input {
  std::string text;
  bool is_fenced = false;  // It was between """ marks, so it is not a command.
};

// Reads a chat's messages and commands from the line editor, a dumb terminal or a pipe.
class MessageReader {
 public:
  // At a terminal, Ctrl-C no longer ends the program from here on.
  MessageReader(LineEditor::Hooks hooks, SizeCheck check);

  bool interactive() const { return interactive_; }
  LineEditor* editor() { return editor_ ? &*editor_ : nullptr; }

  // The next input that is not blank. Empty when the user has left or the input has ended.
  std::optional<Input> Read();

  // Whether Ctrl-C was pressed since the last call or prompt.
  bool TakeInterrupt();

 private:
  std::optional<Input> ReadTyped();
  std::optional<Input> ReadPiped();
  std::optional<std::string> ReadLine(std::string_view prompt);

  bool interactive_;
  std::function<bool()> idle_;
  SizeCheck check_;
  std::optional<LineEditor> editor_;
  LineReader lines_;
  std::deque<std::string> unfenced_;  // The lines after a piped """ that was never closed.
  bool line_was_cut_ = false;
};

// Shows a chat's replies as they are written.
class ReplyPrinter {
 public:
  // Progress is shown only to an `interactive` user.
  ReplyPrinter(bool json_lines, bool wraps, bool interactive)
      : json_lines_(json_lines), wraps_(wraps && interactive), interactive_(interactive) {}

  void Begin();
  void ShowProgress(const Generation& generation) {
    if (interactive_ && !line_is_open_) ShowReading(generation, progress_);
  }
  void Show(const Delta& delta);
  void End(const Outcome& reply);

  // Ends a line that a reply left open, before a notice.
  void BreakLine();

  bool output_failed() const { return output_failed_; }

 private:
  void Write(std::string_view text);
  void EndThinking();

  bool json_lines_;
  bool wraps_;
  bool interactive_;
  std::optional<Progress> progress_;
  WordWrap wrap_{0};
  bool line_is_open_ = false;
  bool is_thinking_ = false;
  bool output_failed_ = false;
};

// Where a chat keeps its state.
struct ChatFiles {
  Autosave transcript;
  PromptCache cache;
  std::optional<History> typed_lines;
};

// What /set can change.
Syntax SettingsSyntax();

// A file's text and a blank line, to go before a message. Unless it `may_be_empty`, an empty file
// gets a notice.
std::string ReadDocument(const Engine& engine, const std::string& path, bool may_be_empty = false);

// Answers each message and runs each slash command, until the input ends. The commands are in
// slash_commands.cpp.
class ChatLoop {
 public:
  // `settings` is every request but for its messages. The references must outlive the loop.
  ChatLoop(Engine& engine, Transcript chat, ChatFiles& files, Request settings, bool json_lines);

  // `documents` go before the first message.
  void Run(std::string documents, const std::optional<std::string>& first_message);

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;  // As /help shows it; empty if it takes none.
    std::string_view help;
    void (ChatLoop::*run)(const std::string& argument);
  };
  static std::span<const SlashCommand> SlashCommands();

  void Greet();
  void Remember(const std::string& line);
  void Say(const std::string& message);
  std::unique_ptr<Generation> Start();
  void Reply(Generation& generation);
  Transcript AsTranscript() const { return {request_.messages, set_options_, envelope_}; }
  void SaveChanges();
  PromptTokens NextPromptStart() const;
  bool ReadAhead();
  void Remark(std::string_view text) const;  // Shown only at a terminal.

  // Returns false if `input` is a message.
  bool RunSlashCommand(const std::string& input);
  static std::optional<std::vector<Completion>> Complete(std::string_view text);
  void StartOver();
  void Retry(const std::string&);
  void Undo(const std::string&);
  void Reset(const std::string&);
  void Read(const std::string& name);
  void System(const std::string& text);
  void Set(const std::string& setting);
  void Save(const std::string& name);
  void Load(const std::string& name);
  void Stats(const std::string&);
  void Help(const std::string&);
  void Quit(const std::string&);

  Engine& engine_;
  ChatFiles& files_;
  Request request_;  // Its messages are the conversation.
  uint64_t seed_;
  std::vector<std::string> set_options_;  // These two are as in a Transcript.
  std::string envelope_;
  MessageReader reader_;
  ReplyPrinter printer_;

  std::string documents_;  // For the next message.
  std::optional<Outcome> last_reply_;
  std::optional<std::vector<Token>> ahead_;  // NextPromptStart(), while the user types.
  size_t read_ahead_tokens_;
  size_t forgotten_turns_ = 0;  // That the user has been told of.
  bool quitting_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_CHAT_H_
