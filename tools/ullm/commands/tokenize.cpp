// ullm tokenize: prints the ids that a text becomes.

#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/load.h"
#include "ullm/text/tokenizer.h"

namespace ullm::cli {
namespace {

constexpr Option kText = {"-i", "--prompt", "TEXT", "the text"};
constexpr Option kTextFile = {"-f", "--file", "FILE", "the text, byte for byte as it is in FILE"};
constexpr Option kNoBos = {"", "--no-bos", "", "leave out the BOS that the model would get"};

std::string ReadText(const Arguments& arguments) {
  arguments.RefuseTogether(kText, kTextFile);
  if (const auto text = arguments.Text(kText)) return *text;
  if (const auto path = arguments.Text(kTextFile))
    return std::string(AsText(LoadFile(*path).bytes));
  Fail(Fault::kArgument, "there is nothing to tokenize; give -i TEXT or -f FILE");
}

void Tokenize(const Arguments& arguments) {
  const std::string text = ReadText(arguments);
  const std::string& path = arguments.operands()[0];
  const Vocabulary vocabulary = LoadVocabulary(path);
  std::vector<Token> tokens = InFile(path, [&] { return Tokenizer(vocabulary); }).Encode(text);
  if (vocabulary.add_bos && vocabulary.bos != kNoToken && !arguments.Has(kNoBos)) {
    tokens.insert(tokens.begin(), vocabulary.bos);
  }
  std::string line;
  for (const Token token : tokens)
    line.append(line.empty() ? "" : " ").append(std::to_string(token));
  Print(line + '\n');
}

}  // namespace

Command TokenizeCommand() {
  return {{"ullm tokenize",
           "Print the token ids of a text",
           {"MODEL_OR_TOKENIZER"},
           {{"Options", {kText, kTextFile, kNoBos}}}},
          Tokenize};
}

}  // namespace ullm::cli
