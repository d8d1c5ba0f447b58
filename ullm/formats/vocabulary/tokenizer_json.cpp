#include "ullm/formats/vocabulary/tokenizer_json.h"

#include <algorithm>
#include <bitset>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/formats/vocabulary/added_tokens.h"
#include "ullm/formats/vocabulary/json_stream.h"
#include "ullm/formats/vocabulary/pipeline.h"
#include "ullm/formats/vocabulary/refuse.h"
#include "ullm/text/byte_level.h"
#include "ullm/text/sentencepiece.h"
#include "ullm/text/text_file.h"
#include "ullm/text/text_index.h"

namespace ullm {
namespace {

using json::FindBoolean;
using json::FindString;
using json::Member;
using json::Value;

// The file has lost SentencePiece's scores, but lists its merges in their order.
void ScoreByMerges(Vocabulary& vocabulary) {
  constexpr auto kUnscored = -static_cast<float>(kMaxMerges + 1);
  for (Piece& piece : vocabulary.pieces) {
    piece.score = kUnscored;
    if (ParseBytePiece(piece.text)) piece.kind = PieceKind::kByte;
  }
  const TextIndex<Piece> index(vocabulary.pieces);
  float score = 0;
  std::string joined;
  for (const std::string_view merge : vocabulary.merges) {
    joined = merge;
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

void CheckModel(const Value& model) {
  if (Member(model, "vocab").is_null()) {
    Fail(Fault::kMalformed, "it is JSON, but has no model.vocab; give a tokenizer.json");
  }
  const std::string_view type = FindString(model, "type").value_or("BPE");
  if (type != "BPE") RefuseFeature(Format("a {} model", Quote(type)));
  if (json::FindNumber(model, "dropout").value_or(0) != 0) RefuseFeature("BPE dropout");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!FindString(model, affix).value_or("").empty()) RefuseFeature(affix);
  }
}

void ReadSentencePieceModel(const Value& model, Vocabulary& vocabulary) {
  if (FindBoolean(model, "ignore_merges") == true) {
    RefuseFeature("ignore_merges together with byte_fallback");
  }
  ScoreByMerges(vocabulary);
  vocabulary.unknown = FindPiece(FindString(model, "unk_token").value_or("<unk>"), vocabulary);
  if (vocabulary.unknown != kNoToken) {
    PieceAt(vocabulary.unknown, vocabulary).kind = PieceKind::kUnknown;
  }
}

void ReadByteLevelModel(const Value& model, Vocabulary& vocabulary) {
  if (FindString(model, "unk_token") && !HasEveryByte(vocabulary)) {
    RefuseFeature("an unk_token in place of some bytes");
  }
  vocabulary.algorithm = Algorithm::kByteLevel;
  vocabulary.ignore_merges = FindBoolean(model, "ignore_merges").value_or(false);
  vocabulary.add_space_prefix = false;
}

// BOS is the special token, if any, that the post-processor puts before a single text.
void ReadBos(const Value& post_processor, Vocabulary& vocabulary) {
  for (const Value& step : StepsOf(post_processor, "processors")) {
    const Value& parts = json::FindArray(step, "single");
    if (parts.empty()) continue;
    if (const auto name = FindString(Member(parts.front(), "SpecialToken"), "id")) {
      vocabulary.bos = MakeSpecial(*name, vocabulary);
    }
    // tokenizers 1.0 gives ids in place of a name.
    if (const Value& ids = json::FindArray(parts.front(), "ids"); !ids.empty()) {
      const int64_t id = json::AsInteger(ids.front()).value_or(kNoToken);
      vocabulary.bos = static_cast<Token>(std::clamp<int64_t>(id, kNoToken, kMaxPieces));
    }
  }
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

Vocabulary ReadTokenizerJson(Bytes file, bool llama_tokenizer) {
  if (file.size() > kMaxTokenizerJsonBytes) {
    Fail(Fault::kUnsupported, "it is {}, and the limit for a tokenizer.json is {}",
         FormatBytes(file.size()), FormatBytes(kMaxTokenizerJsonBytes));
  }
  // DecodeText() copies, so it is kept for the files that it converts or refuses.
  const bool is_wide = IsUtf16(file) || AsText(file).substr(0, 2).find('\0') != std::string::npos;
  const std::string converted = is_wide ? DecodeText(file).text : "";
  Vocabulary vocabulary;
  TextStore store(vocabulary);
  const Value settings = StreamTokenizerJson(is_wide ? converted : AsText(file), vocabulary, store);
  const Value& model = Member(settings, "model");
  CheckModel(model);
  if (FindBoolean(model, "byte_fallback") == true) {
    vocabulary.prefix_before_space = !llama_tokenizer;
    if (!llama_tokenizer) ReadSentencePiecePipeline(settings, vocabulary);
    ReadSentencePieceModel(model, vocabulary);
  } else {
    ReadByteLevelPipeline(settings, vocabulary);
    ReadByteLevelModel(model, vocabulary);
  }
  for (const Value& token : json::FindArray(settings, "added_tokens")) {
    AddToken(json::FindInteger(token, "id").value_or(kNoToken), token,
             NormalizerPrepends(vocabulary), vocabulary, store);
  }
  ReadBos(Member(settings, "post_processor"), vocabulary);
  FindSpecialsByName(vocabulary);
  return vocabulary;
}

}  // namespace ullm
