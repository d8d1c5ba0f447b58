#include "ullm/formats/vocabulary/tokenizer_json.h"

#include <algorithm>
#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/formats/vocabulary/added_tokens.h"
#include "ullm/formats/vocabulary/json_stream.h"
#include "ullm/formats/vocabulary/refuse.h"
#include "ullm/text/byte_level.h"
#include "ullm/text/sentencepiece.h"
#include "ullm/text/text_file.h"
#include "ullm/text/text_index.h"

namespace ullm {
namespace {

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

using Steps = std::span<const Json>;

std::string_view TypeOf(const Json& step) { return step.FindString("type").value_or(""); }

// A stage of the pipeline is null, one step, or a Sequence that lists its steps under `key`.
Steps StepsOf(const Json& stage, std::string_view key) {
  if (stage.is_null()) return {};
  if (const Json::Array* steps = stage[key].array()) return *steps;
  return {&stage, 1};
}

[[noreturn]] void RefuseSteps(std::string_view stage, Steps steps) {
  std::string names;
  for (const Json& step : steps) {
    names.append(names.empty() ? "" : " + ").append(TypeOf(step));
    if (const auto pattern = step["pattern"].FindString("Regex"))
      names.append(" ").append(*pattern);
  }
  RefuseFeature(steps.empty() ? Format("no {}", stage) : Format("the {} {}", stage, Quote(names)));
}

bool IsByteLevel(const Json& step, bool splits) {
  if (TypeOf(step) != "ByteLevel") return false;
  if (step.FindBoolean("add_prefix_space").value_or(true)) {
    RefuseFeature("the pre-tokenizer 'ByteLevel' with add_prefix_space");
  }
  return step.FindBoolean("use_regex").value_or(true) == splits;
}

bool IsLlama3Split(const Json& step) {
  return TypeOf(step) == "Split" && step["pattern"].FindString("Regex") == kLlama3Pattern &&
         step.FindString("behavior") == "Isolated" && step.FindBoolean("invert") != true;
}

Splitter FindSplitter(Steps steps) {
  if (steps.size() == 1 && IsByteLevel(steps[0], true)) return Splitter::kGpt2;
  if (steps.size() == 2) {
    if (IsLlama3Split(steps[0]) && IsByteLevel(steps[1], false)) return Splitter::kLlama3;
    if (TypeOf(steps[0]) == "Digits" && steps[0].FindBoolean("individual_digits") == true &&
        IsByteLevel(steps[1], true)) {
      return Splitter::kSmolLm;
    }
  }
  RefuseSteps("pre-tokenizer", steps);
}

bool MarksSpaces(const Json& step) {
  return TypeOf(step) == "Replace" && step["pattern"].FindString("String") == " " &&
         step.FindString("content") == kSpaceMark;
}

// Older files mark spaces in the normaliser, and newer ones in the pre-tokenizer.
bool FindSpacePrefix(Steps normalizers, Steps splitters) {
  if (splitters.empty()) {
    if (normalizers.size() == 1 && MarksSpaces(normalizers[0])) return false;
    if (normalizers.size() == 2 && normalizers[0].FindString("prepend") == kSpaceMark &&
        MarksSpaces(normalizers[1])) {
      return true;
    }
    RefuseSteps("normaliser", normalizers);
  }
  if (!normalizers.empty()) RefuseSteps("normaliser", normalizers);
  const Json& step = splitters[0];
  if (splitters.size() != 1 || TypeOf(step) != "Metaspace" ||
      step.FindString("replacement") != kSpaceMark) {
    RefuseSteps("pre-tokenizer", splitters);
  }
  if (step.FindBoolean("split") != false) RefuseFeature("the pre-tokenizer 'Metaspace' with split");
  return step.FindString("prepend_scheme") != "never" &&
         step.FindBoolean("add_prefix_space") != false;
}

// The file has lost SentencePiece's scores, but lists its merges in their order.
void ScoreByMerges(Vocabulary& vocabulary) {
  constexpr auto kUnscored = -static_cast<float>(kMaxMerges + 1);
  for (Piece& piece : vocabulary.pieces) {
    piece.score = kUnscored;
    if (ParseBytePiece(piece.text)) piece.kind = PieceKind::kByte;
  }
  const TextIndex<Piece> index(vocabulary.pieces);
  float score = 0;
  for (const std::string_view merge : vocabulary.merges) {
    std::string joined(merge);
    std::erase(joined, ' ');
    if (const auto id = index.Find(joined)) {
      vocabulary.pieces[*id].score = std::max(vocabulary.pieces[*id].score, score);
    }
    --score;
  }
  vocabulary.merges = std::vector<std::string_view>();
}

bool HasEveryByte(const Vocabulary& vocabulary) {
  std::bitset<256> found;
  for (const Piece& piece : vocabulary.pieces) {
    const std::string bytes = piece.text.size() <= 2 ? DecodeByteLevel(piece.text) : "";
    if (bytes.size() == 1) found.set(static_cast<uint8_t>(bytes[0]));
  }
  return found.all();
}

void CheckModel(const Json& model) {
  if (model["vocab"].is_null()) {
    Fail(Fault::kMalformed, "it is JSON, but has no model.vocab; give a tokenizer.json");
  }
  const std::string_view type = model.FindString("type").value_or("BPE");
  if (type != "BPE") RefuseFeature(Format("a {} model", Quote(type)));
  if (model.FindNumber("dropout").value_or(0) != 0) RefuseFeature("BPE dropout");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.FindString(affix).value_or("").empty()) RefuseFeature(affix);
  }
}

void ReadPipeline(const Json& settings, Vocabulary& vocabulary) {
  const Json& model = settings["model"];
  const Steps normalizers = StepsOf(settings["normalizer"], "normalizers");
  const Steps splitters = StepsOf(settings["pre_tokenizer"], "pretokenizers");
  const bool whole_words = model.FindBoolean("ignore_merges").value_or(false);

  if (model.FindBoolean("byte_fallback").value_or(false)) {
    if (whole_words) RefuseFeature("ignore_merges together with byte_fallback");
    vocabulary.add_space_prefix = FindSpacePrefix(normalizers, splitters);
    ScoreByMerges(vocabulary);
    vocabulary.unknown = MakeSpecial(model.FindString("unk_token").value_or("<unk>"), vocabulary);
    if (vocabulary.unknown != kNoToken) {
      PieceAt(vocabulary.unknown, vocabulary).kind = PieceKind::kUnknown;
    }
    return;
  }
  if (!normalizers.empty()) RefuseSteps("normaliser", normalizers);
  vocabulary.algorithm = Algorithm::kByteLevel;
  vocabulary.splitter = FindSplitter(splitters);
  if (model.FindString("unk_token") && !HasEveryByte(vocabulary)) {
    RefuseFeature("an unk_token in place of some bytes");
  }
  vocabulary.ignore_merges = whole_words;
  vocabulary.add_space_prefix = false;
}

// BOS is the special token, if any, that the post-processor puts before a single text.
void ReadBos(const Json& post_processor, Vocabulary& vocabulary) {
  std::optional<std::string_view> name;
  for (const Json& step : StepsOf(post_processor, "processors")) {
    const Json::Array* parts = step["single"].array();
    if (parts != nullptr && !parts->empty()) name = parts->front()["SpecialToken"].FindString("id");
  }
  if (name) vocabulary.bos = MakeSpecial(*name, vocabulary);
  vocabulary.add_bos = vocabulary.bos != kNoToken;
}

}  // namespace

bool LooksLikeTokenizerJson(Bytes file) {
  constexpr size_t kSample = 256;
  std::string start(AsText(file).substr(0, kSample));
  std::erase(start, '\0');  // UTF-16's, so that DecodeText() gets to judge the file.
  const size_t brace = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF\xFE\xFF");
  if (brace == std::string::npos || start[brace] != '{') return false;
  // A binary file may begin with that byte too.
  const size_t key = start.find_first_not_of(" \t\r\n", brace + 1);
  return key != std::string::npos && start[key] == '"';
}

Vocabulary ReadTokenizerJson(Bytes file) {
  if (file.size() > kMaxTokenizerJsonBytes) {
    Fail(Fault::kUnsupported, "it is {}, and the limit for a tokenizer.json is {}",
         FormatBytes(file.size()), FormatBytes(kMaxTokenizerJsonBytes));
  }
  const std::string converted = IsUtf16(file) ? DecodeText(file).text : "";
  Vocabulary vocabulary;
  TextStore store(vocabulary);
  const Json settings =
      StreamTokenizerJson(converted.empty() ? AsText(file) : converted, vocabulary, store);
  CheckModel(settings["model"]);
  ReadPipeline(settings, vocabulary);
  if (const Json::Array* tokens = settings["added_tokens"].array()) {
    for (const Json& token : *tokens) {
      AddToken(token.FindInteger("id").value_or(kNoToken), token, vocabulary, store);
    }
  }
  ReadBos(settings["post_processor"], vocabulary);
  FindSpecialsByName(vocabulary);
  return vocabulary;
}

}  // namespace ullm
