// What users of other programs type, and what it is called here.
#include <string>

#include "tools/ullm/commands/commands.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

constexpr Alias kOptions[] = {
    {"--temp", "--temperature"},
    {"--ctx-size --num-ctx", "--ctx"},
    {"--n-predict --predict --num-predict", "--max-tokens"},
    {"--num-thread", "--threads"},
    {"--system-prompt -sys", "--system"},
    {"--reverse-prompt", "--stop"},
    {"--chat-template", "--template"},
    {"--no-display-prompt", "--no-echo"},
    {"--model-draft -md", "--draft"},
    {"--draft-max --draft-n", "--draft-tokens"},
    {"--json-schema-file -jf", "--json-schema"},

    {"-m --model", "", "the model follows the command, as in: ullm run MODEL"},
    {"-c", "--ctx", "the context's size is --ctx N"},
    {"-t", "--threads", "the thread count is --threads N"},
    {"-n", "--max-tokens", "the limit on new tokens is --max-tokens N"},
    {"-p", "--prompt", "the text goes after -i"},
    {"-r", "--stop", "a stop string is --stop TEXT"},
    {"-ctk -ctv --cache-type-k --cache-type-v", "--kv", "the KV cache's type is --kv f32 or q8"},
    {"-j --grammar --grammar-file --format", "--json-schema",
     "--json-schema FILE constrains the text to JSON"},
    {"-sysf --system-prompt-file", "--system", R"x(use --system "$(cat FILE)")x"},
    {"--repeat-last-n", "--repeat-penalty", "the repeat penalty is always on the last 64 tokens"},
    {"--prompt-cache-all", "--prompt-cache", "--prompt-cache FILE keeps generated tokens too"},
    {"--reasoning-budget --hidethinking", "--think", "thinking is off unless you give --think"},
    {"--verbose", "--system", "type /stats in the chat for the speed"},
    {"-st --single-turn", "", "for one reply, use: ullm chat MODEL -i TEXT </dev/null"},
    {"-cnv --conversation --interactive --interactive-first -sys --system --system-prompt --jinja",
     "", "'ullm chat MODEL' holds a conversation, in the model's own chat template"},
    {"-no-cnv --no-conversation", "", "'ullm run MODEL' continues a text without a chat template"},
    {"-hf --hf-repo -mu --model-url", "", "download the model first, and give its path"},
    {"-ngl --gpu-layers --n-gpu-layers", "", "ullm uses only the CPU, so leave it out"},
    {"-b --batch-size -ub --ubatch-size -fa --flash-attn --mlock --color --keepalive", "",
     "ullm has no such setting, so leave it out"},
};

// llama-cli's short flags mean something else here.
std::string_view OurFlag(std::string_view word) {
  if (word == "-p") return "-i";
  if (word == "-n") return "--max-tokens";
  if (word == "-t") return "--threads";
  return word == "-c" ? "--ctx" : word;
}

// An Error that gives our command line for llama-cli's, if `words` has its "-m MODEL".
void RefuseLlamaCliSyntax(Words words) {
  std::string model;
  std::string options;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if ((words[i] == "-m" || words[i] == "--model") && has_value) {
      model = words[++i];
      continue;
    }
    const bool takes_prompt = (words[i] == "-p" || words[i] == "--prompt") && has_value;
    options += ' ' + ShellWord(OurFlag(words[i]));
    if (takes_prompt) options += ' ' + ShellWord(words[++i]);
  }
  // In the original ullm, -m names the model's family.
  if (model.empty() || model == "llama2") return;
  Fail(Fault::kArgument, "-m MODEL is llama.cpp's spelling; here it is: ullm run {}{}",
       ShellWord(model), options);
}

// llama2.c chats in Llama 2's template, and samples as it does for stories. Later flags win.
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

std::span<const Alias> OptionAliases() { return kOptions; }

std::string_view AdviceForCommand(std::string_view word) {
  if (word == "show") return "'ullm info MODEL' describes a model";
  if (word == "quantize" || word == "quantise") {
    return "'ullm convert MODEL OUT.gguf --type TYPE' quantises a model";
  }
  if (word != "pull" && word != "list" && word != "ls") return {};
  return "models are plain files: download one, then use 'ullm chat FILE'";
}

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
  RefuseLlamaCliSyntax(words);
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
