// SentencePiece's tokenizer.model: a protocol buffer, laid out by sentencepiece_model.proto.

#include <algorithm>
#include <optional>
#include <protozero/pbf_reader.hpp>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

// The numbers of the fields that matter, message by message.
enum ModelField : uint8_t { kPiece = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField : uint8_t { kText = 1, kScore = 2, kKind = 3 };
enum TrainerField : uint8_t {
  kModelType = 3,
  kSpaceIsSuffix = 24,
  kBosIdField = 41,
  kEosIdField = 42
};
enum NormalizerField : uint8_t {
  kName = 1,
  kCharacterMap = 2,
  kAddPrefix = 3,
  kCollapseSpaces = 4,
  kMarkSpaces = 5,
};

enum ModelType : uint8_t { kUnigram = 1, kBpe = 2, kWord = 3 };

struct Field {
  uint32_t number = 0;
  uint64_t value = 0;  // Of an integer.
  Bytes bytes;         // Of any other field.
};

[[noreturn]] void FailDamaged(std::string_view cause) {
  FailCorrupt("it is cut short or damaged: {}", cause);
}

template <class Visit>
void ForEachField(Bytes message, const Visit& visit) try {
  using enum protozero::pbf_wire_type;
  protozero::pbf_reader reader(AsText(message).data(), message.size());
  while (reader.next()) {
    Field field{reader.tag(), 0, {}};
    if (reader.wire_type() == varint) {
      field.value = reader.get_uint64();
    } else if (reader.wire_type() == length_delimited) {
      const protozero::data_view view = reader.get_view();
      // In a 32-bit build, the library's own check passes a length of 2 GiB or more.
      if (view.size() > message.size()) throw protozero::end_of_buffer_exception();
      field.bytes = AsBytes({view.data(), view.size()});
    } else {
      // The library takes any system without glibc's macros for little-endian, so it only skips.
      const Bytes rest = message.last(reader.length());
      reader.skip();
      field.bytes = rest.first(rest.size() - reader.length());
    }
    visit(field);
  }
} catch (const protozero::exception& error) {
  FailDamaged(error.what());
}

Piece ReadPiece(Bytes message) {
  Piece piece;
  ForEachField(message, [&](const Field& field) {
    if (field.number == kText) piece.text = AsText(field.bytes);
    if (field.number == kScore && field.bytes.size() == sizeof(float)) {
      piece.score = Load<float>(field.bytes.data(), ByteOrder::kLittle);
    }
    if (field.number == kKind) piece.kind = ToPieceKind(field.value);
  });
  piece.normalized = piece.kind == PieceKind::kUserDefined;
  return piece;
}

void ReadTrainer(Bytes message, Vocabulary& vocabulary) {
  uint64_t type = kUnigram;
  vocabulary.bos = 1;
  vocabulary.eos = 2;
  ForEachField(message, [&](const Field& field) {
    if (field.number == kModelType) type = field.value;
    if (field.number == kSpaceIsSuffix && field.value != 0) {
      RefuseFeature("treat_whitespace_as_suffix");
    }
    if (field.number == kBosIdField) vocabulary.bos = static_cast<Token>(field.value);
    if (field.number == kEosIdField) vocabulary.eos = static_cast<Token>(field.value);
  });
  if (type != kBpe) {
    RefuseFeature(Format("a {} model", type == kUnigram ? "unigram"
                                       : type == kWord  ? "word"
                                                        : "char"));
  }
  vocabulary.add_bos = vocabulary.bos != kNoToken;
}

void ReadNormalizer(Bytes message, Vocabulary& vocabulary) {
  std::string_view name;
  bool maps_characters = false;
  vocabulary.collapse_spaces = true;
  ForEachField(message, [&](const Field& field) {
    if (field.number == kName) name = AsText(field.bytes);
    if (field.number == kCharacterMap) maps_characters = !field.bytes.empty();
    if (field.number == kAddPrefix) vocabulary.add_space_prefix = field.value != 0;
    if (field.number == kCollapseSpaces) vocabulary.collapse_spaces = field.value != 0;
    if (field.number == kMarkSpaces && field.value == 0) RefuseFeature("escape_whitespaces=false");
  });
  if (maps_characters) RefuseFeature(Format("the normaliser {}", Quote(name)));
}

}  // namespace

// The first piece's key, its short length, and the key of its text.
bool LooksLikeTokenizerModel(Bytes file) {
  constexpr auto kFirstKey =
      std::byte{kPiece << 3 | static_cast<int>(protozero::pbf_wire_type::length_delimited)};
  return file.size() > 3 && file[0] == kFirstKey && file[2] == kFirstKey && file[3] < file[1];
}

Vocabulary ReadTokenizerModel(const Blob& file) {
  size_t count = 0;
  std::optional<Bytes> trainer;
  std::optional<Bytes> normalizer;
  ForEachField(file.bytes, [&](const Field& field) {
    if (field.number == kPiece) RequireAtMost("tokens", ++count, kMaxPieces);
    if (field.number == kTrainer) trainer = field.bytes;
    if (field.number == kNormalizer) normalizer = field.bytes;
  });
  if (!trainer || !normalizer) FailDamaged("no settings follow its pieces");

  Vocabulary vocabulary;
  vocabulary.owners.push_back(file.owner);
  ReadTrainer(*trainer, vocabulary);
  ReadNormalizer(*normalizer, vocabulary);
  std::vector<Piece>& pieces = vocabulary.pieces;
  pieces.reserve(count);
  ForEachField(file.bytes, [&](const Field& field) {
    if (field.number == kPiece) pieces.push_back(ReadPiece(field.bytes));
  });
  const auto unknown = std::ranges::find(pieces, PieceKind::kUnknown, &Piece::kind);
  if (unknown != pieces.end()) vocabulary.unknown = static_cast<Token>(unknown - pieces.begin());
  return vocabulary;
}

}  // namespace ullm
