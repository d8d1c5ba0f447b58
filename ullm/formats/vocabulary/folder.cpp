// A Hugging Face folder's tokenizer files, combined as transformers 5 combines them.

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/base/utf8.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

using json::Value;

constexpr std::string_view kTokenizerJson = "tokenizer.json";
constexpr std::string_view kTokenizerModel = "tokenizer.model";
constexpr std::string_view kToolTemplateFile = "additional_chat_templates/tool_use.jinja";

// One template, or a list of named ones.
std::string_view ChooseTemplate(const Value& config, std::string_view name) {
  const Value& templates = json::Member(config, "chat_template");
  if (!templates.is_array()) {
    return name == "default" ? json::FindString(config, "chat_template").value_or("") : "";
  }
  for (const Value& named : templates) {
    if (json::FindString(named, "name") == name) {
      return json::FindString(named, "template").value_or("");
    }
  }
  return "";
}

std::string ReadTemplateFile(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] {
    RequireAtMost("bytes of chat template", file.bytes.size(), kMaxTemplateBytes);
    return DecodeText(file.bytes).text;
  });
}

// A file that the folder may lack.
struct Settings {
  Settings(const std::string& folder, std::string_view name) : path(JoinPath(folder, name)) {}

  std::string path;
  Value value = ReadSettingsFile(path);
};

class FolderReader {
 public:
  explicit FolderReader(const std::string& folder)
      : folder_(folder), config_(folder, "tokenizer_config.json") {}

  Vocabulary Read() && {
    ReadPieces();
    InFile(config_.path, [&] { ReadRules(config_.value); });
    const Settings added(folder_, "added_tokens.json");
    InFile(added.path, [&] { ReadAddedTokens(added.value); });
    InFile(config_.path, [&] { ReadDecoder(config_.value); });
    // special_tokens_map.json has the last word only in folders older than added_tokens_decoder.
    const Settings map(folder_, "special_tokens_map.json");
    const bool is_old = !config_.value.contains("added_tokens_decoder");
    for (const Settings* file : {is_old ? &config_ : &map, is_old ? &map : &config_}) {
      InFile(file->path, [&] { ReadSpecials(file->value); });
    }
    if (const std::string path = JoinPath(folder_, "chat_template.jinja"); Exists(path)) {
      vocabulary_.chat_template = ReadTemplateFile(path);
      vocabulary_.tool_template.clear();
    }
    if (const std::string path = JoinPath(folder_, kToolTemplateFile); Exists(path)) {
      vocabulary_.tool_template = ReadTemplateFile(path);
    }
    vocabulary_.add_bos = vocabulary_.add_bos && vocabulary_.bos != kNoToken;
    FindSpecialsByName(vocabulary_);
    InFile(folder_, [&] { Validate(vocabulary_); });
    return std::move(vocabulary_);
  }

 private:
  // transformers' LlamaTokenizer marks spaces in its own way, whatever the files say. Other model
  // types, such as mistral, do not get that class even if they name it.
  bool UsesLlamaTokenizer() const {
    const Value& name = json::Member(config_.value, "tokenizer_class");
    if (name != "LlamaTokenizer" && name != "LlamaTokenizerFast") return false;
    const Settings model(folder_, "config.json");
    const Value& type = json::Member(model.value, "model_type");
    return type.is_null() || type == "llama";
  }

  // tokenizer.json comes first, unless it is a failed download such as a Git LFS pointer.
  void ReadPieces() {
    std::string path = JoinPath(folder_, kTokenizerJson);
    Blob file = Exists(path) ? LoadFile(path) : Blob();
    from_json_ = LooksLikeTokenizerJson(file.bytes);
    llama_ = UsesLlamaTokenizer();
    if (const std::string model = JoinPath(folder_, kTokenizerModel);
        !from_json_ && Exists(model)) {
      file = LoadFile(path = model);
    }
    vocabulary_ = InFile(path, [&] {
      return from_json_ ? ReadTokenizerJson(file.bytes, llama_) : ReadTokenizer(file);
    });
  }

  void ReadRules(const Value& config) {
    vocabulary_.chat_template = ChooseTemplate(config, "default");
    vocabulary_.tool_template = ChooseTemplate(config, "tool_use");
    if (!from_json_) {
      vocabulary_.add_bos =
          json::FindBoolean(config, "add_bos_token").value_or(vocabulary_.add_bos);
    }
    if (vocabulary_.algorithm == Algorithm::kByteLevel || (from_json_ && !llama_)) return;
    const bool legacy = json::FindBoolean(config, "legacy").value_or(!llama_);
    vocabulary_.prefix_after_added = legacy;
    vocabulary_.prefix_before_space = legacy && !llama_;
    vocabulary_.add_space_prefix = (llama_ || vocabulary_.add_space_prefix) &&
                                   json::FindBoolean(config, "add_prefix_space") != false;
    if (!llama_) return;
    vocabulary_.collapse_spaces = false;
    for (Piece& piece : vocabulary_.pieces) piece.normalized = false;
  }

  void ReadDecoder(const Value& config) {
    const bool prepends = from_json_ && NormalizerPrepends(vocabulary_);
    for (const auto& [key, token] : json::FindObject(config, "added_tokens_decoder").items()) {
      const Token id = ParseNumber<Token>(key).value_or(kNoToken);
      AddToken(id, token, prepends, vocabulary_, store_);
      described_.insert(id);
    }
  }

  // This file has only spellings and ids, so it never replaces a token.
  void ReadAddedTokens(const Value& file) {
    if (!file.is_object()) return;
    for (const auto& [content, value] : file.items()) {
      const int64_t id = json::AsInteger(value).value_or(kNoToken);
      if (id >= 0 && std::cmp_less(id, vocabulary_.pieces.size())) {
        const Piece& piece = PieceAt(id, vocabulary_);
        const bool is_same = piece.kind == PieceKind::kNormal && piece.text == content;
        if (piece.kind != PieceKind::kUnused && !is_same) continue;
      }
      AddToken(id, {{"content", content}}, /*normalizer_prepends=*/false, vocabulary_, store_);
    }
  }

  void ReadSpecials(const Value& file) {
    const Token bos = ReadSpecial(json::Member(file, "bos_token"), /*may_be_normal=*/true);
    const Token eos = ReadSpecial(json::Member(file, "eos_token"), /*may_be_normal=*/true);
    // A BOS that tokenizer.json's post-processor adds stays.
    if (bos != kNoToken && !(from_json_ && vocabulary_.add_bos)) vocabulary_.bos = bos;
    if (eos != kNoToken) vocabulary_.eos = eos;

    // Some fine-tunes pad with an ordinary piece, which text still needs.
    for (const std::string_view key : {"unk_token", "pad_token"}) {
      ReadSpecial(json::Member(file, key), /*may_be_normal=*/false);
    }
    for (size_t i = 0; i < kTemplateTokens.size(); ++i) {
      const Token id = FindSpecial(json::Member(file, kTemplateTokens[i]));
      if (id != kNoToken) vocabulary_.template_tokens[i] = id;
    }
    if (from_json_ || !described_.empty()) return;
    for (const std::string_view key : {"additional_special_tokens", "extra_special_tokens"}) {
      const Value& tokens = json::Member(file, key);
      constexpr size_t kMaxNames = 4096;  // Each takes a search of the vocabulary.
      RequireAtMost(key, tokens.size(), kMaxNames);
      for (const Value& token : tokens) ReadSpecial(token, /*may_be_normal=*/false);
    }
  }

  // A special token is named by a string, or by an object with that string as its content.
  Token FindSpecial(const Value& token) const {
    const Value& name = token.is_object() ? json::Member(token, "content") : token;
    return name.is_string() ? FindPiece(name.get_ref<const std::string&>(), vocabulary_) : kNoToken;
  }

  Token ReadSpecial(const Value& token, bool may_be_normal) {
    const Token id = FindSpecial(token);
    if (id == kNoToken) return kNoToken;
    Piece& piece = PieceAt(id, vocabulary_);
    if (piece.kind == PieceKind::kNormal && !may_be_normal) return kNoToken;
    if (token.is_object() && !from_json_ && !described_.contains(id)) ReadStripFlags(token, piece);
    return MakeSpecial(piece.text, vocabulary_);
  }

  std::string folder_;
  const Settings config_;
  Vocabulary vocabulary_;
  TextStore store_{vocabulary_};
  bool from_json_ = false;
  bool llama_ = false;
  std::set<Token> described_;  // By added_tokens_decoder.
};

}  // namespace

bool HasVocabulary(const std::string& folder) {
  return Exists(JoinPath(folder, kTokenizerJson)) || Exists(JoinPath(folder, kTokenizerModel));
}

Vocabulary ReadFolderVocabulary(const std::string& folder) {
  if (!HasVocabulary(folder)) {
    Fail(Fault::kIo, "{}: it has no tokenizer.json or tokenizer.model; download one into it",
         folder);
  }
  return FolderReader(folder).Read();
}

}  // namespace ullm
