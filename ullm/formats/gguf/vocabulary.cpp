#include "ullm/formats/gguf/vocabulary.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/gguf/keys.h"
#include "ullm/formats/vocabulary/added_tokens.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm::gguf {
namespace {

constexpr std::string_view kSentencePieceName = "llama";
constexpr std::string_view kByteLevelName = "gpt2";

struct SplitterName {
  Splitter splitter;
  std::string_view name;
};

// A splitter's first name is the one that is written.
constexpr std::array<SplitterName, 5> kSplitterNames = {{
    {Splitter::kGpt2, "gpt-2"},
    {Splitter::kSmolLm, "smollm"},
    {Splitter::kLlama3, "llama-bpe"},
    {Splitter::kLlama3, "llama3"},
    {Splitter::kLlama3, "llama-v3"},
}};

// llama.cpp knows two ends besides EOS. Any more go in an array, under key::kEnds.
constexpr std::array kOtherEndKeys = {key::kEot, key::kEom};

Algorithm ReadAlgorithm(const Container& file) {
  const std::string_view name = file.FindString(key::kTokenizer).value_or("");
  if (name == kSentencePieceName) return Algorithm::kSentencePiece;
  if (name == kByteLevelName) return Algorithm::kByteLevel;
  Fail(Fault::kUnsupported,
       "its tokenizer is {}, but ullm has only llama and gpt2; choose another model", Quote(name));
}

Splitter ReadSplitter(const Container& file) {
  const std::string_view name = file.FindString(key::kSplitter).value_or("default");
  const auto* found = std::ranges::find(kSplitterNames, name, &SplitterName::name);
  if (found == kSplitterNames.end()) {
    Fail(Fault::kUnsupported,
         "its pre-tokenizer is {}, but ullm has only gpt-2, smollm and llama-bpe; choose another "
         "model, or name its tokenizer.json with -z",
         Quote(name));
  }
  return found->splitter;
}

// An optional array with a 32-bit number for each piece.
const std::byte* FindColumn(const Container& file, std::string_view key, ValueType type,
                            size_t pieces) {
  const Entry* column = file.FindArray(key, type);
  if (column == nullptr) return nullptr;
  if (column->count != pieces) {
    Fail(Fault::kMalformed, "it has {} tokens, but {} entries in {}; download it again", pieces,
         column->count, Quote(key));
  }
  return column->elements.data();
}

PieceKind ToKind(uint32_t id) {
  if (id < static_cast<uint32_t>(PieceKind::kNormal) ||
      id > static_cast<uint32_t>(PieceKind::kByte)) {
    Fail(Fault::kMalformed, "it has the unknown token type {}; download it again", uint64_t{id});
  }
  return static_cast<PieceKind>(id);
}

void RequireAtMost(const Entry& array, size_t limit) {
  if (array.count > limit) {
    Fail(Fault::kUnsupported, "{} has {} entries, over the limit of {}; choose another model",
         Quote(array.key), array.count, limit);
  }
}

std::vector<Piece> ReadPieces(const Container& file, const Entry& texts) {
  RequireAtMost(texts, kMaxPieces);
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
    if (kinds != nullptr) piece.kind = ToKind(Load<uint32_t>(kinds + 4 * i, order));
  }
  return pieces;
}

std::vector<std::string_view> ReadMerges(const Container& file) {
  const Entry* array = file.FindArray(key::kMerges, ValueType::kString);
  if (array == nullptr) {
    Fail(Fault::kMalformed, "the key {} is missing; convert the model again", Quote(key::kMerges));
  }
  RequireAtMost(*array, kMaxMerges);
  Reader reader(array->elements, file.order());
  std::vector<std::string_view> merges(array->count);
  for (std::string_view& merge : merges) merge = ReadString(reader);
  return merges;
}

Token ReadToken(const Container& file, std::string_view key, size_t pieces,
                Token usual = kNoToken) {
  const auto id = file.FindInteger(key);
  if (!id) return std::cmp_less(usual, pieces) ? usual : kNoToken;
  // Old converters wrote -1 for a token that the model lacks.
  if (*id == kNoToken || *id == static_cast<uint32_t>(kNoToken)) return kNoToken;
  if (*id < 0 || std::cmp_greater_equal(*id, pieces)) {
    Fail(Fault::kMalformed, "{} is {}, but there are only {} tokens; download it again", Quote(key),
         *id, pieces);
  }
  return static_cast<Token>(*id);
}

void ReadSpecialTokens(const Container& file, Vocabulary& vocabulary) {
  const size_t pieces = vocabulary.pieces.size();
  const bool has_usual_ids = vocabulary.algorithm == Algorithm::kSentencePiece;
  vocabulary.unknown = ReadToken(file, key::kUnknown, pieces, has_usual_ids ? 0 : kNoToken);
  vocabulary.bos = ReadToken(file, key::kBos, pieces, has_usual_ids ? 1 : kNoToken);
  vocabulary.eos = ReadToken(file, key::kEos, pieces, has_usual_ids ? 2 : kNoToken);
  // Files often name only one of a chat model's ends, as llama.cpp knows the rest by their text.
  if (!has_usual_ids || !vocabulary.chat_template.empty()) FindSpecialsByName(vocabulary);
  for (const std::string_view key : kOtherEndKeys) {
    const Token end = ReadToken(file, key, pieces);
    if (end != kNoToken) vocabulary.other_ends.push_back(end);
  }
  if (const Entry* ends = file.FindArray(key::kEnds, ValueType::kI32)) {
    RequireAtMost(*ends, pieces);
    Reader reader(ends->elements, file.order());
    while (reader.remaining() > 0) vocabulary.other_ends.push_back(reader.Read<Token>());
  }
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
}

void WriteSpecialTokens(const Vocabulary& vocabulary, Metadata& metadata) {
  const auto add = [&](std::string_view key, Token token) {
    if (token != kNoToken) metadata.AddCount(key, static_cast<size_t>(token));
  };
  add(key::kBos, vocabulary.bos);
  add(key::kEos, vocabulary.eos);
  add(key::kUnknown, vocabulary.unknown);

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

bool HasVocabulary(const Container& file) {
  return file.FindArray(key::kPieces, ValueType::kString) != nullptr;
}

Vocabulary ReadVocabulary(const Container& file, std::shared_ptr<const void> owner) {
  Vocabulary vocabulary;
  vocabulary.algorithm = ReadAlgorithm(file);
  const bool byte_level = vocabulary.algorithm == Algorithm::kByteLevel;
  if (byte_level) {
    vocabulary.splitter = ReadSplitter(file);
    vocabulary.ignore_merges = vocabulary.splitter == Splitter::kLlama3;
    vocabulary.merges = ReadMerges(file);
  }
  vocabulary.pieces = ReadPieces(file, *file.FindArray(key::kPieces, ValueType::kString));
  vocabulary.chat_template = file.FindString(key::kChatTemplate).value_or("");
  ReadSpecialTokens(file, vocabulary);

  const bool usually_adds_bos = !byte_level || vocabulary.splitter == Splitter::kLlama3;
  vocabulary.add_bos =
      file.FindBoolean(key::kAddBos).value_or(usually_adds_bos) && vocabulary.bos != kNoToken;
  vocabulary.add_space_prefix = !byte_level && file.FindBoolean(key::kAddSpace).value_or(true);
  vocabulary.collapse_spaces =
      !byte_level && file.FindBoolean(key::kCollapseSpaces).value_or(false);
  vocabulary.owners = {std::move(owner)};
  Validate(vocabulary);
  return vocabulary;
}

void WriteVocabulary(const Vocabulary& vocabulary, size_t rows, Metadata& metadata) {
  if (vocabulary.algorithm == Algorithm::kByteLevel) {
    metadata.AddString(key::kTokenizer, kByteLevelName);
    metadata.AddString(
        key::kSplitter,
        std::ranges::find(kSplitterNames, vocabulary.splitter, &SplitterName::splitter)->name);
    Writer& merges = metadata.AddArray(key::kMerges, ValueType::kString, vocabulary.merges.size());
    for (const std::string_view merge : vocabulary.merges) WriteString(merges, merge);
  } else {
    metadata.AddString(key::kTokenizer, kSentencePieceName);
    metadata.AddBoolean(key::kAddSpace, vocabulary.add_space_prefix);
    if (vocabulary.collapse_spaces) metadata.AddBoolean(key::kCollapseSpaces, true);
  }
  WritePieces(vocabulary, rows, metadata);
  WriteSpecialTokens(vocabulary, metadata);
  metadata.AddBoolean(key::kAddBos, vocabulary.add_bos);
  if (!vocabulary.chat_template.empty()) {
    metadata.AddString(key::kChatTemplate, vocabulary.chat_template);
  }
}

}  // namespace ullm::gguf
