#include "ullm/formats/vocabulary/tokenizer_bin.h"

#include <bit>
#include <optional>

#include "ullm/base/error.h"
#include "ullm/base/reader.h"
#include "ullm/base/writer.h"
#include "ullm/formats/vocabulary/read.h"
#include "ullm/formats/vocabulary/text_store.h"
#include "ullm/text/sentencepiece.h"

namespace ullm {
namespace {

// The file does not say which ids are special.
constexpr Token kUnknownId = 0;
constexpr Token kBosId = 1;
constexpr Token kEosId = 2;

// There is no magic number, but the first field is small in only one order.
std::optional<ByteOrder> FindOrder(Bytes file) {
  if (file.size() < sizeof(uint32_t)) return std::nullopt;
  for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
    const auto longest = Reader(file, order).Read<uint32_t>();
    if (longest > 0 && longest <= kMaxPieceBytes) return order;
  }
  return std::nullopt;
}

ByteOrder OrderOf(Bytes file) {
  if (const auto order = FindOrder(file)) return *order;
  Fail(Fault::kMalformed, "it is not a llama2.c tokenizer; give a file such as tokenizer.bin");
}

[[noreturn]] void FailLength(size_t token, size_t offset, uint32_t length) {
  const bool fits_if_swapped = boost::endian::endian_reverse(length) <= kMaxPieceBytes;
  Fail(Fault::kMalformed, "token {} has a length of {}, at offset {}: {}", token, length, offset,
       fits_if_swapped ? "only the start of the file was byte-swapped, as the original ullm_eswap "
                         "does on a big-endian machine; the unconverted file works as it is"
                       : "the file is damaged; download it again");
}

// Calls visit(score's bits, text) for each token, and returns their count.
template <class Visit>
size_t ForEachToken(Bytes file, const Visit& visit) {
  Reader reader(file, OrderOf(file));
  reader.Read<uint32_t>();
  size_t count = 0;
  for (; reader.remaining() > 0 || count <= kEosId; ++count) {
    if (count == kMaxPieces) Fail(Fault::kUnsupported, "it has more than {} tokens", kMaxPieces);
    const auto score = reader.Read<uint32_t>();
    const auto length = reader.Read<uint32_t>();
    if (length > kMaxPieceBytes) FailLength(count, reader.offset() - sizeof(length), length);
    visit(score, reader.TakeText(length));
  }
  return count;
}

// llama2.c's exporter puts newlines around BOS and EOS.
void MakeControl(Piece& piece) {
  piece.kind = PieceKind::kControl;
  if (piece.text.starts_with('\n')) piece.text.remove_prefix(1);
  if (piece.text.ends_with('\n')) piece.text.remove_suffix(1);
}

}  // namespace

bool LooksLikeTokenizerBin(Bytes file) { return FindOrder(file).has_value(); }

Vocabulary ReadTokenizerBin(Bytes file) {
  Vocabulary vocabulary;
  std::vector<Piece>& pieces = vocabulary.pieces;
  pieces.reserve(ForEachToken(file, [](uint32_t, std::string_view) {}));

  TextStore store(vocabulary);
  ForEachToken(file, [&](uint32_t score, std::string_view text) {
    pieces.push_back({store.KeepMarkingSpaces(text), std::bit_cast<float>(score),
                      ParseBytePiece(text) ? PieceKind::kByte : PieceKind::kNormal});
  });
  if (pieces[kUnknownId].text == "!") {
    Fail(Fault::kUnsupported,
         "it holds a byte-level vocabulary, such as Llama 3's, without the merges; use the "
         "model's GGUF file or Hugging Face folder");
  }

  pieces[kUnknownId].kind = PieceKind::kUnknown;
  MakeControl(pieces[kBosId]);
  MakeControl(pieces[kEosId]);
  vocabulary.unknown = kUnknownId;
  vocabulary.bos = kBosId;
  vocabulary.eos = kEosId;
  return vocabulary;
}

std::vector<std::byte> SwapTokenizerBin(Bytes file) {
  const ByteOrder order = OrderOf(file);
  Writer writer(Opposite(order));
  writer.Write(Reader(file, order).Read<uint32_t>());
  ForEachToken(file, [&](uint32_t score, std::string_view text) {
    writer.Write(score);
    writer.Write(static_cast<uint32_t>(text.size()));
    writer.Append(AsBytes(text));
  });
  return std::move(writer).Release();
}

}  // namespace ullm
