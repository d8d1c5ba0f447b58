// ullm tokenize: prints the ids that a text or a conversation becomes.

#include <string>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/chat/request.h"
#include "ullm/chat/template.h"
#include "ullm/formats/load.h"
#include "ullm/text/tokenizer.h"

namespace ullm::cli {
namespace {

constexpr Option kText = {"-i", "--prompt", "TEXT", "the text"};
constexpr Option kTextFile = {"-f", "--file", "FILE", "the text, byte for byte as it is in FILE"};
constexpr Option kNoBos = {"", "--no-bos", "", "leave out the BOS that the model would get"};
constexpr Option kChat = {"", "--chat", "",
                          "the ids that chat would give the model: FILE is a\ntranscript, and TEXT "
                          "is the user's message"};

void CheckOptions(const Arguments& arguments) {
  arguments.RefuseTogether(kText, kTextFile);
  arguments.RefuseTogether(kChat, kNoBos);
  arguments.RefuseTogether(kChat, kSpecial);
  if (!arguments.Has(kText) && !arguments.Has(kTextFile)) {
    Fail(Fault::kArgument, "there is nothing to tokenize; give -i TEXT or -f FILE");
  }
  if (!arguments.Has(kChat) && (arguments.Has(kTemplate) || arguments.Has(kThink))) {
    Fail(Fault::kArgument, "--template and --think apply to a conversation; add --chat");
  }
}

std::vector<Token> EncodeText(const Tokenizer& tokenizer, const Arguments& arguments) {
  const auto path = arguments.Text(kTextFile);
  const Blob file = path ? LoadFile(*path) : Blob();
  const std::string typed = arguments.Text(kText).value_or("");
  const std::string_view text = path ? AsText(file.bytes) : typed;
  std::vector<Token> tokens =
      arguments.Has(kSpecial) ? tokenizer.EncodeSpecial(text) : tokenizer.Encode(text);
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  const bool has_bos = !tokens.empty() && tokens.front() == vocabulary.bos;
  if (vocabulary.add_bos && vocabulary.bos != kNoToken && !has_bos && !arguments.Has(kNoBos)) {
    tokens.insert(tokens.begin(), vocabulary.bos);
  }
  return tokens;
}

std::vector<Token> EncodeChat(const Tokenizer& tokenizer, const Arguments& arguments) {
  const Request request = {.chat = ReadChatOptions(arguments), .date = platform::UnixSeconds()};
  const auto path = arguments.Text(kTextFile);
  const Message message = {kUserRole, arguments.Text(kText).value_or("")};
  const std::vector<Message> messages =
      path ? LoadTranscript(*path).messages : std::vector{message};
  return ChatTemplate(tokenizer, request).Render(messages).tokens;
}

void Tokenize(const Arguments& arguments) {
  CheckOptions(arguments);
  const std::string& path = arguments.operands()[0];
  const Vocabulary vocabulary = LoadVocabulary(path);
  for (const std::string& warning : vocabulary.warnings) {
    PrintNotice(Format("{}: {}", path, warning));
  }
  const Tokenizer tokenizer = InFile(path, [&] { return Tokenizer(vocabulary); });
  const std::vector<Token> tokens =
      arguments.Has(kChat) ? EncodeChat(tokenizer, arguments) : EncodeText(tokenizer, arguments);
  Print(Joined(tokens, " ") + '\n');
}

}  // namespace

Command TokenizeCommand() {
  return {
      {"ullm tokenize",
       "Print the token ids of a text",
       {"MODEL_OR_TOKENIZER"},
       {{"Options", {kText, kTextFile, kSpecial, kNoBos}}, {"Chat", {kChat, kTemplate, kThink}}}},
      Tokenize};
}

}  // namespace ullm::cli
