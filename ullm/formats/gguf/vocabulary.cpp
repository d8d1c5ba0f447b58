// A Vocabulary to and from a GGUF's "tokenizer." keys.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm::gguf {
namespace {

constexpr std::string_view kSentencePieceName = "llama";
constexpr std::string_view kByteLevelName = "gpt2";

// What a value of key::kSplitter means.
struct Label {
  std::string_view name;
  Splitter splitter;
  bool ignore_merges = false;
  bool nfc = false;  // llama.cpp skips NFC, but the model was trained with it.
};

// The first that fits a vocabulary is the one that is written.
constexpr auto kLabels = std::to_array<Label>({
    {"gpt-2", Splitter::kGpt2},
    {"phi-2", Splitter::kGpt2},
    {"smollm", Splitter::kSmolLm},
    {"refact", Splitter::kSmolLm},
    {"starcoder", Splitter::kSmolLm},
    {"llama-bpe", Splitter::kLlama3, true},
    {"llama3", Splitter::kLlama3, true},
    {"llama-v3", Splitter::kLlama3, true},
    {"lfm2", Splitter::kLlama3, true},
    {"dbrx", Splitter::kLlama3},
    {"smaug-bpe", Splitter::kLlama3},
    {"qwen2", Splitter::kQwen2, false, true},
    {"deepseek-r1-qwen", Splitter::kQwen2, false, true},
    {"default", Splitter::kDefault},
});

// Our own keys, for what GGUF has no key for. Each is written only if the file would be read
// differently without it.
constexpr std::string_view kIgnoreMergesKey = "tokenizer.ullm.ignore_merges";
constexpr std::string_view kNfcKey = "tokenizer.ullm.nfc";
constexpr std::string_view kPrefixAfterAddedKey = "tokenizer.ullm.prefix_after_added";
constexpr std::string_view kPrefixBeforeSpaceKey = "tokenizer.ullm.prefix_before_space";
constexpr std::string_view kFlagsKey = "tokenizer.ullm.token_flags";  // A byte for each token.

constexpr std::array kPieceFlags = {&Piece::lstrip, &Piece::rstrip,
                                    &Piece::normalized};  // From bit 0.

uint8_t FlagsOf(const Piece& piece) {
  return static_cast<uint8_t>(int{piece.lstrip} | int{piece.rstrip} << 1 |
                              int{piece.normalized} << 2);
}

// llama.cpp's converter spells an added token as it is typed. One with U+2581 is SentencePiece's.
bool LooksNormalized(const Piece& piece, Algorithm algorithm) {
  return piece.kind == PieceKind::kUserDefined && algorithm == Algorithm::kSentencePiece &&
         piece.text.find(kSpaceMark) != std::string_view::npos;
}

// For kTemplateTokens. The second is misspelt in GGUF.
constexpr std::string_view kTemplateTokenKeys[] = {
    "tokenizer.ggml.padding_token_id", "tokenizer.ggml.seperator_token_id",
    "tokenizer.ggml.cls_token_id", "tokenizer.ggml.mask_token_id"};

// llama.cpp knows two ends besides EOS. Any more go in an array, under key::kEnds.
constexpr std::array kOtherEndKeys = {key::kEot, key::kEom};

Algorithm ReadAlgorithm(const Container& file) {
  const std::string_view name = file.FindString(key::kTokenizer).value_or("");
  if (name == kSentencePieceName) return Algorithm::kSentencePiece;
  if (name == kByteLevelName) return Algorithm::kByteLevel;
  Fail(Fault::kUnsupported,
       "its tokenizer is {}, but ullm has only llama and gpt2; choose another model", Quote(name));
}

const Label& ReadLabel(const Container& file, Vocabulary& vocabulary) {
  std::string_view name = file.FindString(key::kSplitter).value_or("");
  if (name.empty()) {
    name = "default";
    vocabulary.warnings.emplace_back(
        "it does not name its pre-tokenizer, so llama.cpp's default is used and the text may be "
        "worse; download a newer conversion");
  }
  const auto* found = std::ranges::find(kLabels, name, &Label::name);
  if (found == kLabels.end()) {
    Fail(Fault::kUnsupported, Setting::kTokenizer, "its pre-tokenizer is {}, which ullm lacks",
         Quote(name));
  }
  return *found;
}

// An optional array with a number for each piece.
const std::byte* FindColumn(const Container& file, std::string_view key, ValueType type,
                            size_t pieces) {
  const Entry* column = file.FindArray(key, type);
  if (column == nullptr) return nullptr;
  if (column->count != pieces) {
    FailCorrupt("it has {} tokens, but {} entries in {}", pieces, column->count, Quote(key));
  }
  return column->elements.data();
}

std::vector<Piece> ReadPieces(const Container& file, const Entry& texts, Algorithm algorithm) {
  RequireAtMost("tokens", texts.count, kMaxPieces);
  const std::byte* scores = FindColumn(file, key::kScores, ValueType::kF32, texts.count);
  const std::byte* kinds = FindColumn(file, key::kKinds, ValueType::kI32, texts.count);
  const ByteOrder order = file.order();

  Reader reader(texts.elements, order);
  std::vector<Piece> pieces;
  pieces.reserve(texts.count);
  for (size_t i = 0; i < texts.count; ++i) {
    Piece& piece = pieces.emplace_back();
    piece.text = ReadString(reader);
    if (scores != nullptr) piece.score = Load<float>(scores + 4 * i, order);
    if (kinds != nullptr) piece.kind = ToPieceKind(Load<uint32_t>(kinds + 4 * i, order));
    if (LooksNormalized(piece, algorithm)) [[unlikely]] {
      piece.normalized = true;
    }
  }
  if (const std::byte* column = FindColumn(file, kFlagsKey, ValueType::kU8, texts.count)) {
    for (Piece& piece : pieces) {
      for (int flags = static_cast<uint8_t>(*column++); const auto flag : kPieceFlags) {
        piece.*flag = std::exchange(flags, flags / 2) % 2 != 0;
      }
    }
  }
  return pieces;
}

std::vector<std::string_view> ReadMerges(const Container& file) {
  const Entry* array = file.FindArray(key::kMerges, ValueType::kString);
  if (array == nullptr) Fail(Fault::kMalformed, "it has no merges; convert the model again");
  RequireAtMost("merges", array->count, kMaxMerges);
  Reader reader(array->elements, file.order());
  std::vector<std::string_view> merges(array->count);
  for (std::string_view& merge : merges) merge = ReadString(reader);
  return merges;
}

// As in llama.cpp, an id that is out of range gives way to the `usual` one, with a warning.
Token ToToken(std::optional<int64_t> id, std::string_view key, Token usual,
              Vocabulary& vocabulary) {
  const size_t pieces = vocabulary.pieces.size();
  // Old converters wrote -1 for a token that the model lacks.
  if (id && (*id == -1 || *id == UINT32_MAX)) return kNoToken;
  if (id && *id >= 0 && std::cmp_less(*id, pieces)) return static_cast<Token>(*id);
  if (id) {
    vocabulary.warnings.push_back(
        Format("{} is {}, but there are only {} tokens; the usual token is used", Quote(key), *id,
               pieces));
  }
  return std::cmp_less(usual, pieces) ? usual : kNoToken;
}

void ReadSpecialTokens(const Container& file, Vocabulary& vocabulary) {
  const auto read = [&](std::string_view key, Token usual) {
    const bool has_usual_ids = vocabulary.algorithm == Algorithm::kSentencePiece;
    return ToToken(file.FindInteger(key), key, has_usual_ids ? usual : kNoToken, vocabulary);
  };
  vocabulary.unknown = read(key::kUnknown, 0);
  vocabulary.bos = read(key::kBos, 1);
  vocabulary.eos = read(key::kEos, 2);
  for (size_t i = 0; i < kTemplateTokens.size(); ++i) {
    vocabulary.template_tokens[i] = read(kTemplateTokenKeys[i], kNoToken);
  }
  // Files often name only one of a chat model's ends, as llama.cpp knows the rest by their text.
  FindSpecialsByName(vocabulary);

  std::vector<Token>& ends = vocabulary.other_ends;
  for (const std::string_view key : kOtherEndKeys) {
    const Token end = read(key, kNoToken);
    if (end != kNoToken && std::ranges::count(ends, end) == 0) ends.push_back(end);
  }
  if (const Entry* array = file.FindArray(key::kEnds, ValueType::kI32)) {
    RequireAtMost("end tokens", array->count, vocabulary.pieces.size());
    Reader reader(array->elements, file.order());
    while (reader.remaining() > 0) ends.push_back(reader.Read<Token>());
  }
}

void ReadByteLevelRules(const Container& file, Vocabulary& vocabulary) {
  const Label& label = ReadLabel(file, vocabulary);
  // SmolLM3's tokenizer.json has ignore_merges, and its label does not say so.
  const bool is_smollm3 =
      label.name == "smaug-bpe" && file.FindString(key::kArchitecture) == "smollm3";
  vocabulary.splitter = label.splitter;
  vocabulary.ignore_merges =
      file.FindBoolean(kIgnoreMergesKey).value_or(label.ignore_merges || is_smollm3);
  vocabulary.nfc = file.FindBoolean(kNfcKey).value_or(label.nfc);
  vocabulary.merges = ReadMerges(file);
  vocabulary.add_space_prefix = false;
  vocabulary.add_bos = label.ignore_merges;  // Only Llama 3's labels imply a BOS.
}

void AddUnlessUsual(std::string_view key, bool value, bool usual, Metadata& metadata) {
  if (value != usual) metadata.AddBoolean(key, value);
}

void WriteByteLevelRules(const Vocabulary& vocabulary, Metadata& metadata) {
  const Label& label = *std::ranges::max_element(kLabels, {}, [&](const Label& candidate) {
    return std::pair(candidate.splitter == vocabulary.splitter,
                     candidate.ignore_merges == vocabulary.ignore_merges);
  });
  metadata.AddString(key::kTokenizer, kByteLevelName);
  metadata.AddString(key::kSplitter, label.name);
  AddUnlessUsual(kIgnoreMergesKey, vocabulary.ignore_merges, label.ignore_merges, metadata);
  AddUnlessUsual(kNfcKey, vocabulary.nfc, label.nfc, metadata);
  Writer& merges = metadata.AddArray(key::kMerges, ValueType::kString, vocabulary.merges.size());
  for (const std::string_view merge : vocabulary.merges) WriteString(merges, merge);
}

void WritePieces(const Vocabulary& vocabulary, size_t rows, Metadata& metadata) {
  const std::vector<Piece>& pieces = vocabulary.pieces;
  const auto at = [&](size_t row) {
    return row < pieces.size() ? pieces[row] : Piece{{}, -1000, PieceKind::kUnused};
  };
  Writer& texts = metadata.AddArray(key::kPieces, ValueType::kString, rows);
  for (size_t row = 0; row < rows; ++row) {
    // llama.cpp needs the texts to differ, and these are the ones that its own converter makes.
    WriteString(texts, at(row).text.empty() ? Format("[PAD{}]", row) : at(row).text);
  }
  if (vocabulary.algorithm == Algorithm::kSentencePiece) {
    Writer& scores = metadata.AddArray(key::kScores, ValueType::kF32, rows);
    for (size_t row = 0; row < rows; ++row) scores.Write(at(row).score);
  }
  Writer& kinds = metadata.AddArray(key::kKinds, ValueType::kI32, rows);
  for (size_t row = 0; row < rows; ++row) kinds.Write(static_cast<int32_t>(at(row).kind));

  const auto has_usual_flags = [&](const Piece& piece) {
    return FlagsOf(piece) ==
           FlagsOf({.text = {}, .normalized = LooksNormalized(piece, vocabulary.algorithm)});
  };
  if (std::ranges::all_of(pieces, has_usual_flags)) return;
  Writer& flags = metadata.AddArray(kFlagsKey, ValueType::kU8, rows);
  for (size_t row = 0; row < rows; ++row) flags.Write(FlagsOf(at(row)));
}

void WriteSpecialTokens(const Vocabulary& vocabulary, Metadata& metadata) {
  const auto add = [&](std::string_view key, Token token) {
    if (token != kNoToken) metadata.AddCount(key, static_cast<size_t>(token));
  };
  add(key::kBos, vocabulary.bos);
  add(key::kEos, vocabulary.eos);
  add(key::kUnknown, vocabulary.unknown);
  for (size_t i = 0; i < kTemplateTokens.size(); ++i) {
    add(kTemplateTokenKeys[i], vocabulary.template_tokens[i]);
  }

  std::span<const Token> ends = vocabulary.other_ends;
  for (const std::string_view key : kOtherEndKeys) {
    if (ends.empty()) return;
    add(key, ends.front());
    ends = ends.subspan(1);
  }
  if (ends.empty()) return;
  Writer& array = metadata.AddArray(key::kEnds, ValueType::kI32, ends.size());
  for (const Token end : ends) array.Write(end);
}

}  // namespace

Vocabulary ReadVocabulary(const Container& file, std::shared_ptr<const void> owner) {
  const Entry* texts = file.FindArray(key::kPieces, ValueType::kString);
  if (texts == nullptr) {
    Fail(Fault::kMalformed, "it has no vocabulary; give the model's tokenizer file instead");
  }
  Vocabulary vocabulary;
  vocabulary.algorithm = ReadAlgorithm(file);
  if (vocabulary.algorithm == Algorithm::kByteLevel) {
    ReadByteLevelRules(file, vocabulary);
  } else {
    vocabulary.add_space_prefix = file.FindBoolean(key::kAddSpace).value_or(true);
    vocabulary.prefix_after_added = file.FindBoolean(kPrefixAfterAddedKey).value_or(true);
    vocabulary.prefix_before_space = file.FindBoolean(kPrefixBeforeSpaceKey).value_or(true);
    vocabulary.collapse_spaces = file.FindBoolean(key::kCollapseSpaces).value_or(false);
  }
  vocabulary.pieces = ReadPieces(file, *texts, vocabulary.algorithm);
  vocabulary.chat_template = file.FindString(key::kChatTemplate).value_or("");
  vocabulary.tool_template = file.FindString(key::kToolTemplate).value_or("");
  ReadSpecialTokens(file, vocabulary);
  vocabulary.add_bos =
      file.FindBoolean(key::kAddBos).value_or(vocabulary.add_bos) && vocabulary.bos != kNoToken;
  vocabulary.owners = {std::move(owner)};
  Validate(vocabulary);
  return vocabulary;
}

void WriteVocabulary(const Vocabulary& vocabulary, size_t rows, Metadata& metadata) {
  if (vocabulary.algorithm == Algorithm::kByteLevel) {
    WriteByteLevelRules(vocabulary, metadata);
  } else {
    metadata.AddString(key::kTokenizer, kSentencePieceName);
    metadata.AddBoolean(key::kAddSpace, vocabulary.add_space_prefix);
    AddUnlessUsual(kPrefixAfterAddedKey, vocabulary.prefix_after_added, true, metadata);
    AddUnlessUsual(kPrefixBeforeSpaceKey, vocabulary.prefix_before_space, true, metadata);
    AddUnlessUsual(key::kCollapseSpaces, vocabulary.collapse_spaces, false, metadata);
  }
  WritePieces(vocabulary, rows, metadata);
  WriteSpecialTokens(vocabulary, metadata);
  metadata.AddBoolean(key::kAddBos, vocabulary.add_bos);
  if (!vocabulary.chat_template.empty()) {
    metadata.AddString(key::kChatTemplate, vocabulary.chat_template);
  }
  if (!vocabulary.tool_template.empty()) {
    metadata.AddString(key::kToolTemplate, vocabulary.tool_template);
  }
}

}  // namespace ullm::gguf
