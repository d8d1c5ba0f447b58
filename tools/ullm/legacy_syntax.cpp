#include "tools/ullm/legacy_syntax.h"

#include "tools/console/options.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

// llama2.c chats in Llama 2's layout, and samples as it does for stories. Later flags win.
constexpr std::string_view kLlama2cChat[] = {"--template=llama2", "--temperature=1",
                                             "--top-p=0.9",       "--top-k=0",
                                             "--min-p=0",         "--repeat-penalty=1"};

std::string ModeOf(Words flags) {
  std::string mode = "generate";
  for (size_t i = 0; i + 1 < flags.size(); ++i) {
    if (flags[i] == "-m") mode = flags[i + 1];
    if (flags[i].size() == 2) ++i;  // Every short flag has a value, which may look like a flag.
  }
  if (mode != "generate" && mode != "chat") {
    Fail(Fault::kArgument, "-m takes generate or chat, not {}", Quote(mode));
  }
  return mode;
}

}  // namespace

std::vector<std::string> FromLlama2c(Words words) {
  const bool chat = ModeOf(words.subspan(1)) == "chat";
  std::vector<std::string> today = {chat ? "chat" : "run", words[0]};
  if (chat) today.insert(today.end(), std::begin(kLlama2cChat), std::end(kLlama2cChat));
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& flag = words[i];
    if (flag.size() != 2 || i + 1 == words.size()) {
      today.push_back(flag);
      continue;
    }
    const std::string& value = words[++i];
    // llama2.c ignores a system prompt unless it is chatting.
    if (flag == "-m" || (flag == "-y" && !chat) || (flag == "-n" && chat && value == "0")) continue;
    today.insert(today.end(), {flag == "-n" && chat ? "--max-tokens" : flag, value});
  }
  return today;
}

std::vector<std::string> FromOriginalUllm(Words words) {
  constexpr Option kModel = {"-c", "--checkpoint", "MODEL", ""};
  constexpr Option kTokenizer = {"-t", "--tokenizer_path", "TOKENIZER", ""};
  constexpr Option kPrompt = {"-p", "--prompt", "PROMPT", ""};
  constexpr Option kFamily = {"-m", "--model", "llama2", ""};
  constexpr Option kVersion = {"", "--version", "", ""};  // So that it can be suggested.
  const Arguments arguments(
      {"ullm", "", {}, {{"", {kModel, kTokenizer, kPrompt, kFamily, kVersion}}}}, words);
  if (arguments.wants_help()) return {"run", "--help"};

  const auto model = arguments.Text(kModel);
  if (!model) Fail(Fault::kArgument, "the command and the model come first: ullm run MODEL ...");
  arguments.Choice(kFamily, {"llama2"});
  std::vector<std::string> today = {"run"};
  if (const auto tokenizer = arguments.Text(kTokenizer)) today.push_back("-z=" + *tokenizer);
  if (const auto prompt = arguments.Text(kPrompt)) today.push_back("-i=" + *prompt);
  today.insert(today.end(), {"--", *model});
  return today;
}

}  // namespace ullm::cli
