#include "tools/ullm/aliases.h"

#include <algorithm>
#include <string>
#include <utility>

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
    {"--repeat-last-n --presence-penalty --frequency-penalty", "--repeat-penalty",
     "the only penalty is --repeat-penalty X"},
    {"--prompt-cache-all", "--prompt-cache", "--prompt-cache FILE keeps generated tokens too"},
    {"--reasoning-budget --hidethinking", "--think", "thinking is off unless you give --think"},
    {"--verbose", "--system", "type /stats in the chat for the speed"},
    {"-st --single-turn", "", "for one reply, use: ullm chat MODEL -i TEXT </dev/null"},
    {"-cnv --conversation --interactive --interactive-first -sys --system --system-prompt --jinja",
     "", "'ullm chat MODEL' holds a conversation, in the model's own chat layout"},
    {"-no-cnv --no-conversation", "", "'ullm run MODEL' continues a text without a chat layout"},
    {"-hf --hf-repo -mu --model-url", "", "download the model first, and give its path"},
    {"-ngl --gpu-layers --n-gpu-layers", "", "ullm uses only the CPU, so leave it out"},
    {"-b --batch-size -ub --ubatch-size -fa --flash-attn --mlock --color --keepalive", "",
     "ullm has no such setting, so leave it out"},
};

constexpr std::string_view kModelsAreFiles =
    "models are plain files: download one, then use 'ullm chat FILE'";

constexpr std::pair<std::string_view, std::string_view> kCommands[] = {
    {"pull", kModelsAreFiles},
    {"list", kModelsAreFiles},
    {"ls", kModelsAreFiles},
    {"show", "'ullm info MODEL' describes a model"},
    {"quantize", "'ullm convert MODEL OUT.gguf --type TYPE' quantises a model"},
    {"quantise", "'ullm convert MODEL OUT.gguf --type TYPE' quantises a model"},
};

// llama-cli's short flags that mean something else here.
constexpr std::pair<std::string_view, std::string_view> kShortFlags[] = {
    {"-p", "-i"}, {"-n", "--max-tokens"}, {"-t", "--threads"}, {"-c", "--ctx"}};

template <size_t kSize>
std::string_view ValueOr(const std::pair<std::string_view, std::string_view> (&table)[kSize],
                         std::string_view key, std::string_view fallback) {
  const auto* const row = std::ranges::find_if(table, [&](auto& r) { return r.first == key; });
  return row == std::end(table) ? fallback : row->second;
}

std::string ShellWord(std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()*?!#") == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::span<const Alias> OptionAliases() { return kOptions; }

std::string_view AdviceForCommand(std::string_view word) { return ValueOr(kCommands, word, ""); }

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
    options += ' ' + ShellWord(ValueOr(kShortFlags, words[i], words[i]));
    if (takes_prompt) options += ' ' + ShellWord(words[++i]);
  }
  // In the original ullm, -m names the model's family.
  if (model.empty() || model == "llama2") return;
  Fail(Fault::kArgument, "-m MODEL is llama.cpp's spelling; here it is: ullm run {}{}",
       ShellWord(model), options);
}

}  // namespace ullm::cli
