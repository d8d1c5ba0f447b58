// The files beside a Hugging Face tokenizer, which add to it and overrule it.

#include <charconv>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/path.h"
#include "ullm/formats/json/json.h"
#include "ullm/formats/vocabulary/added_tokens.h"
#include "ullm/formats/vocabulary/read.h"
#include "ullm/formats/vocabulary/tokenizer_model.h"
#include "ullm/text/text_file.h"

namespace ullm {
namespace {

// tokenizer.model has the true scores. But Llama 3's file of that name is in another format, and a
// clone without Git LFS has only a pointer there.
std::string ChooseTokenizer(const std::string& folder) {
  const std::string model = JoinPath(folder, "tokenizer.model");
  const std::string json = JoinPath(folder, "tokenizer.json");
  const bool use_model =
      Exists(model) && (!Exists(json) || LooksLikeTokenizerModel(LoadFile(model).bytes));
  return use_model ? model : json;
}

void ReadAddedTokens(const Json& file, Vocabulary& vocabulary) {
  if (file.object() == nullptr) return;
  TextStore store(vocabulary);
  for (const auto& [content, value] : *file.object()) {
    const int64_t id = value.integer().value_or(kNoToken);
    // This file does not say which tokens are special, so it only fills gaps.
    const bool known = id >= 0 && std::cmp_less(id, vocabulary.pieces.size()) &&
                       PieceAt(id, vocabulary).kind != PieceKind::kUnused;
    if (!known) AddToken(id, Json::Object{{"content", content}}, vocabulary, store);
  }
}

// A special token is named by a string, or by an object with that string as its content.
Token ReadSpecial(const Json& token, Vocabulary& vocabulary) {
  const std::string* name = token.object() != nullptr ? token["content"].string() : token.string();
  return name != nullptr ? MakeSpecial(*name, vocabulary) : kNoToken;
}

void ReadSpecials(const Json& file, Vocabulary& vocabulary) {
  if (const Token bos = ReadSpecial(file["bos_token"], vocabulary); bos != kNoToken) {
    vocabulary.bos = bos;
  }
  if (const Token eos = ReadSpecial(file["eos_token"], vocabulary); eos != kNoToken) {
    vocabulary.eos = eos;
  }
}

// One template, or a list of named ones.
std::string_view ChooseTemplate(const Json& config) {
  const Json::Array* templates = config["chat_template"].array();
  if (templates == nullptr) return config.FindString("chat_template").value_or("");
  for (const Json& named : *templates) {
    if (named.FindString("name") == "default") return named.FindString("template").value_or("");
  }
  return "";
}

void ReadConfig(const Json& config, Vocabulary& vocabulary) {
  if (const Json::Object* tokens = config["added_tokens_decoder"].object()) {
    TextStore store(vocabulary);
    for (const auto& [key, token] : *tokens) {
      int64_t id = kNoToken;
      std::from_chars(key.data(), key.data() + key.size(), id);
      AddToken(id, token, vocabulary, store);
    }
  }
  ReadSpecials(config, vocabulary);
  vocabulary.add_bos = config.FindBoolean("add_bos_token").value_or(vocabulary.add_bos) &&
                       vocabulary.bos != kNoToken;
  if (config.FindBoolean("add_prefix_space") == false) vocabulary.add_space_prefix = false;
  vocabulary.chat_template = ChooseTemplate(config);
}

void ReadIfPresent(const std::string& path, void (*read)(const Json&, Vocabulary&),
                   Vocabulary& vocabulary) {
  if (!Exists(path)) return;
  const Json file = ReadJsonFile(path);
  InFile(path, [&] { read(file, vocabulary); });
}

std::string ReadTemplateFile(const std::string& path) {
  const Blob file = LoadFile(path);
  if (file.bytes.size() > kMaxTemplateBytes) {
    Fail(Fault::kUnsupported, "{}: it is {}, and the limit for a chat template is {}", path,
         FormatBytes(file.bytes.size()), FormatBytes(kMaxTemplateBytes));
  }
  return CleanText(file.bytes).text;
}

}  // namespace

bool HasVocabulary(const std::string& folder) { return Exists(ChooseTokenizer(folder)); }

Vocabulary ReadFolderVocabulary(const std::string& folder) {
  if (!HasVocabulary(folder)) {
    Fail(Fault::kIo, "{}: it has no tokenizer.json or tokenizer.model; download one into it",
         folder);
  }
  Vocabulary vocabulary = ReadTokenizerFile(ChooseTokenizer(folder));
  ReadIfPresent(JoinPath(folder, "added_tokens.json"), ReadAddedTokens, vocabulary);
  ReadIfPresent(JoinPath(folder, "special_tokens_map.json"), ReadSpecials, vocabulary);
  ReadIfPresent(JoinPath(folder, "tokenizer_config.json"), ReadConfig, vocabulary);
  if (const std::string path = JoinPath(folder, "chat_template.jinja"); Exists(path)) {
    vocabulary.chat_template = ReadTemplateFile(path);
  }
  FindSpecialsByName(vocabulary);
  InFile(folder, [&] { Validate(vocabulary); });
  return vocabulary;
}

}  // namespace ullm
