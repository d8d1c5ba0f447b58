// Hugging Face's tokenizer.json, for byte-level BPE and for SentencePiece converted to it.

#include <algorithm>
#include <bitset>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/base/text_index.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

using json::FindBoolean;
using json::FindString;
using json::Member;
using json::Value;
using Steps = std::span<const Value>;

constexpr size_t kMaxFileBytes = size_t{64} << 20;  // Gemma 3's is 33 MB.

// The normalizer and the pre-tokenizer come before BPE. ullm does not run their steps one by one;
// it recognises the combinations that it has code for, and refuses the rest.
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::string Llama3Pattern(std::string_view digits) {
  return std::string(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)")
      .append(digits)
      .append(R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
}

std::string_view TypeOf(const Value& step) { return FindString(step, "type").value_or(""); }

// tokenizers 1.0 puts the expression in an object.
std::string_view RegexOf(const Value& step) {
  const Value& pattern = Member(step, "pattern");
  const Value& regex = Member(pattern, "Regex");
  return (regex.is_object() ? FindString(regex, "pattern") : FindString(pattern, "Regex"))
      .value_or("");
}

[[noreturn]] void RefuseSteps(std::string_view stage, Steps steps) {
  const std::string names = Joined(steps, " + ", [](const Value& step) {
    return Format("{}{}{}", TypeOf(step), RegexOf(step).empty() ? "" : " ", RegexOf(step));
  });
  RefuseFeature(steps.empty() ? Format("no {}", stage) : Format("the {} {}", stage, Quote(names)));
}

// These expressions match every character, so keeping only their matches is the same as cutting at
// them.
std::optional<Splitter> SplitterOf(const Value& step) {
  if (TypeOf(step) == "ByteLevel") return Splitter::kGpt2;
  const std::string_view behavior = FindString(step, "behavior").value_or("Isolated");
  const bool keeps_matches = behavior == "Removed" && FindBoolean(step, "invert") == true;
  if (TypeOf(step) != "Split" || (behavior != "Isolated" && !keeps_matches)) return std::nullopt;
  if (RegexOf(step) == kGpt2Pattern) return Splitter::kGpt2;
  if (RegexOf(step) == Llama3Pattern(R"(\p{N}{1,3})")) return Splitter::kLlama3;
  if (RegexOf(step) == Llama3Pattern(R"(\p{N})")) return Splitter::kQwen2;
  return std::nullopt;
}

// Bytes are spelt by a last step, ByteLevel, or since tokenizers 1.0 by the model itself.
std::optional<Splitter> FindSplitter(Steps steps, bool model_spells_bytes) {
  if (!model_spells_bytes) {
    if (steps.empty() || TypeOf(steps.back()) != "ByteLevel") return std::nullopt;
    if (FindBoolean(steps.back(), "add_prefix_space") != false) {
      RefuseFeature("the pre-tokenizer 'ByteLevel' with add_prefix_space");
    }
    if (FindBoolean(steps.back(), "use_regex") == false) steps = steps.first(steps.size() - 1);
  }
  if (steps.size() == 1) return SplitterOf(steps[0]);
  if (steps.size() == 2 && TypeOf(steps[0]) == "Digits" &&
      FindBoolean(steps[0], "individual_digits") == true &&
      SplitterOf(steps[1]) == Splitter::kGpt2) {
    return Splitter::kSmolLm;
  }
  return std::nullopt;
}

bool IsOnSpaces(const Value& step, std::string_view type) {
  return TypeOf(step) == type && FindString(Member(step, "pattern"), "String") == " ";
}

bool MarksSpaces(const Value& step) {
  return IsOnSpaces(step, "Replace") && FindString(step, "content") == kSpaceMark;
}

// A pre-tokenizer, or since tokenizers 1.0 the piece normalizer.
void ReadMetaspace(const Value& step, bool splits_by_default, Vocabulary& vocabulary) {
  if (TypeOf(step) != "Metaspace" || FindString(step, "replacement") != kSpaceMark ||
      FindString(step, "whitespace_match").value_or("only_space") != "only_space") {
    RefuseSteps("pre-tokenizer", {&step, 1});
  }
  if (FindBoolean(step, "split").value_or(splits_by_default)) {
    RefuseFeature("the pre-tokenizer 'Metaspace' with split");
  }
  const std::string_view scheme =
      FindString(step, "prepend_scheme").value_or(FindString(step, "prepend").value_or("always"));
  vocabulary.add_space_prefix = scheme != "never" && FindBoolean(step, "add_prefix_space") != false;
  vocabulary.prefix_after_added = scheme == "always";
  vocabulary.prefix_before_space = false;
}

// A stage is null, one step, or a Sequence that lists its steps under `key`.
Steps StepsOf(const Value& stage, std::string_view key) {
  if (stage.is_null()) return {};
  const Value& steps = json::FindArray(stage, key);
  return steps.is_null() ? Steps(&stage, 1) : Steps(steps.get_ref<const Value::array_t&>());
}

void ReadByteLevelPipeline(const Value& file, Vocabulary& vocabulary) {
  const Steps normalizers = StepsOf(Member(file, "normalizer"), "normalizers");
  vocabulary.nfc = normalizers.size() == 1 && TypeOf(normalizers[0]) == "NFC";
  if (!normalizers.empty() && !vocabulary.nfc) RefuseSteps("normaliser", normalizers);
  if (const Value& step = Member(file, "piece_normalizer"); !step.is_null()) {
    RefuseSteps("piece normaliser", {&step, 1});
  }
  const Steps steps = StepsOf(Member(file, "pre_tokenizer"), "pretokenizers");
  const auto splitter =
      FindSplitter(steps, FindBoolean(Member(file, "model"), "byte_level") == true);
  if (!splitter) RefuseSteps("pre-tokenizer", steps);
  vocabulary.splitter = *splitter;
}

void ReadSentencePiecePipeline(const Value& file, Vocabulary& vocabulary) {
  const Steps normalizers = StepsOf(Member(file, "normalizer"), "normalizers");
  const Steps steps = StepsOf(Member(file, "pre_tokenizer"), "pretokenizers");
  const Value& piece_normalizer = Member(file, "piece_normalizer");
  if (normalizers.empty()) {
    if (steps.size() != (piece_normalizer.is_null() ? 1 : 0)) RefuseSteps("pre-tokenizer", steps);
    return ReadMetaspace(steps.empty() ? piece_normalizer : steps[0], !steps.empty(), vocabulary);
  }
  vocabulary.add_space_prefix = FindString(normalizers[0], "prepend") == kSpaceMark;
  if (normalizers.size() != (vocabulary.add_space_prefix ? 2 : 1) ||
      !MarksSpaces(normalizers.back()) || !piece_normalizer.is_null()) {
    RefuseSteps("normaliser", normalizers);
  }
  // Gemma's splits at spaces, of which the normalizer has left none.
  const bool does_nothing =
      steps.size() == 1 && IsOnSpaces(steps[0], "Split") && FindBoolean(steps[0], "invert") != true;
  if (!steps.empty() && !does_nothing) RefuseSteps("pre-tokenizer", steps);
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
  const std::string_view type =
      Member(model, "vocab").is_array() ? "Unigram" : FindString(model, "type").value_or("BPE");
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

// A merge is "left right", or ["left", "right"].
std::string_view JoinMerge(const Value& merge, std::string& joined) {
  if (merge.is_string()) return merge.get_ref<const std::string&>();
  if (!merge.is_array() || merge.size() != 2 || !merge[0].is_string() || !merge[1].is_string()) {
    Fail(Fault::kMalformed, "model.merges has the wrong entry {}", Quote(json::Dump(merge)));
  }
  joined = merge[0].get_ref<const std::string&>();
  return (joined += ' ') += merge[1].get_ref<const std::string&>();
}

// model.vocab and model.merges go straight into `vocabulary`, as a tree of them would take ten
// times the memory. Returns all the rest.
Value ReadLists(Bytes file, Vocabulary& vocabulary, TextStore& store) {
  // Growing by doubling would touch twice the memory. What stays unused here is never touched.
  constexpr size_t kUsualBytesForEntry = 16;
  vocabulary.pieces.reserve(std::min(file.size() / kUsualBytesForEntry, kMaxPieces / 4));
  vocabulary.merges.reserve(std::min(file.size() / kUsualBytesForEntry, kMaxMerges / 2));
  std::string joined;
  const auto take = [&](const json::Path& path, const Value& entry) {
    const auto& [section, list, key] = path;
    const bool is_merge = list == "merges";
    if (section != "model" || (!is_merge && list != "vocab")) return false;
    if (is_merge) {
      RequireAtMost("merges", vocabulary.merges.size() + 1, kMaxMerges);
      vocabulary.merges.push_back(store.Keep(JoinMerge(entry, joined)));
    } else if (!key.empty() || !entry.is_array()) {  // CheckModel() refuses a unigram model's list.
      // An id must be paid for in bytes of the file before room is made for it.
      if (!entry.is_number_unsigned() || entry.get<uint64_t>() >= file.size()) {
        Fail(Fault::kMalformed, "model.vocab has a wrong id for {}", Quote(key));
      }
      const auto id = entry.get<int64_t>();
      Piece& piece = PieceAt(id, vocabulary);
      if (piece.kind != PieceKind::kUnused) {
        Fail(Fault::kMalformed, "two tokens have the id {}", id);
      }
      piece = {store.Keep(key)};
    }
    return true;
  };
  return ParseModelJson(file, {.max_bytes = kMaxFileBytes}, take);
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
  Vocabulary vocabulary;
  TextStore store(vocabulary);
  const Value settings = ReadLists(file, vocabulary, store);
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
