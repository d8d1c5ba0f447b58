#include "ullm/formats/llama2c.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/vocabulary/read.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

using enum Role;

constexpr uint32_t kMagic = 0x616B3432;
constexpr size_t kCountFields = 7;
constexpr size_t kV0HeaderBytes = kCountFields * sizeof(int32_t);
constexpr size_t kV1HeaderBytes = 256;
constexpr size_t kTiedOffset = 36;  // One byte, which leaves v2's group size unaligned.

// The order of the weights. Within one role, layer follows layer.
constexpr std::array kV0Roles = {kEmbedding, kAttentionNorm, kQuery, kKey, kValue,     kOutput,
                                 kFfnNorm,   kGate,          kDown,  kUp,  kFinalNorm, kClassifier};
constexpr std::array kV1Roles = {kAttentionNorm, kFfnNorm, kFinalNorm, kEmbedding,
                                 kQuery,         kKey,     kValue,     kOutput,
                                 kGate,          kDown,    kUp,        kClassifier};

struct Header {
  ByteOrder order = ByteOrder::kLittle;
  int version = 0;
  Shape shape;
  bool tied = true;
  size_t group = 0;  // v2 only.
};

// Where one matrix lies.
struct Placement {
  TensorId id;
  uint64_t offset;
  uint64_t int8_values;  // 0 for F32. The scales come after them.
};

struct Layout {
  std::vector<Placement> placements;
  uint64_t size = 0;
};

std::optional<ByteOrder> OrderOfMagic(Bytes file) {
  if (file.size() < sizeof(kMagic)) return std::nullopt;
  for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
    if (Load<uint32_t>(file.data(), order) == kMagic) return order;
  }
  return std::nullopt;
}

// Counts are small, and a small number in the wrong order is nearly always huge.
size_t PlausibleV0Fields(Bytes file, ByteOrder order) {
  Reader reader(file, order);
  size_t plausible = 0;
  for (size_t i = 0; i < kCountFields && reader.remaining() >= sizeof(int32_t); ++i) {
    const int64_t magnitude = std::abs(int64_t{reader.Read<int32_t>()});
    if (magnitude >= 1 && magnitude <= int64_t{kMaxPieces}) ++plausible;
  }
  return plausible;
}

ByteOrder OrderOfV0(Bytes file) {
  return PlausibleV0Fields(file, ByteOrder::kBig) > PlausibleV0Fields(file, ByteOrder::kLittle)
             ? ByteOrder::kBig
             : ByteOrder::kLittle;
}

ClaimedShape ReadCounts(Reader& reader) {
  const auto next = [&] { return reader.Read<int32_t>(); };
  return {.dim = next(),
          .hidden = next(),
          .layers = next(),
          .heads = next(),
          .kv_heads = next(),
          .head_size = {},
          .vocab = next(),
          .context = next()};
}

Header ReadV0Header(Bytes file) {
  const ByteOrder order = OrderOfV0(file);
  Reader reader(Reader(file, order).Take(kV0HeaderBytes), order);
  ClaimedShape claim = ReadCounts(reader);
  const bool tied = claim.vocab > 0;
  claim.vocab = std::abs(claim.vocab);
  return {order, 0, ValidShape(claim), tied};
}

Header ReadHeader(Bytes file) {
  const auto order = OrderOfMagic(file);
  if (!order) return ReadV0Header(file);
  Reader reader(Reader(file, *order).Take(kV1HeaderBytes), *order);
  reader.Take(sizeof(kMagic));
  const auto version = reader.Read<int32_t>();
  if (version != 1 && version != 2) {
    Fail(Fault::kUnsupported, "it is a llama2.c checkpoint of version {}; export version 0, 1 or 2",
         version);
  }
  Header header = {*order, version, ValidShape(ReadCounts(reader))};
  header.tied = reader.Read<uint8_t>() != 0;
  if (version == 2) {
    const auto group = reader.Read<int32_t>();
    if (group < 1) Fail(Fault::kMalformed, "its group size is {}; download it again", group);
    header.group = static_cast<size_t>(group);
  }
  return header;
}

// The limits on a Shape keep these sums far from overflowing.
Layout LayOut(const Header& header, size_t file_size) {
  const Shape& shape = header.shape;
  const bool v0 = header.version == 0;
  Layout layout = {{}, v0 ? kV0HeaderBytes : kV1HeaderBytes};
  for (const Role role : v0 ? kV0Roles : kV1Roles) {
    if (role == kClassifier && header.tied) continue;
    const Matrix outline = OutlineOf(role, shape);
    const uint64_t values = uint64_t{outline.rows} * outline.columns;
    const bool int8 = header.group != 0 && !IsNorm(role);
    if (int8 && values % header.group != 0) {
      Fail(Fault::kMalformed,
           "its group size, {}, does not divide a matrix of {} values; download it again",
           header.group, values);
    }
    for (size_t layer = 0; layer < (IsInLayer(role) ? shape.layers : 1); ++layer) {
      layout.placements.push_back({{role, layer}, layout.size, int8 ? values : 0});
      layout.size += int8 ? values + values / header.group * sizeof(float) : values * sizeof(float);
    }
    // v0 stores RoPE's cosines and sines here, which nobody reads.
    if (v0 && role == kFinalNorm) {
      layout.size += uint64_t{shape.context} * shape.head_size * sizeof(float);
    }
  }
  if (layout.size != file_size) RefuseSize(layout.size, file_size);
  return layout;
}

// A tokenizer.bin does not say which ids are special.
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

ByteOrder OrderOfTokenizer(Bytes file) {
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
  Reader reader(file, OrderOfTokenizer(file));
  reader.Read<uint32_t>();
  size_t count = 0;
  for (; reader.remaining() > 0 || count <= kEosId; ++count) {
    RequireAtMost("tokens", count + 1, kMaxPieces);
    const auto score = reader.Read<uint32_t>();
    const auto length = reader.Read<uint32_t>();
    if (length > kMaxPieceBytes) FailLength(count, reader.offset() - sizeof(length), length);
    visit(score, reader.TakeText(length));
  }
  return count;
}

}  // namespace

bool LooksLikeLlama2c(Bytes file) {
  if (OrderOfMagic(file)) return true;
  // Two fields may be damaged, or cut off.
  return PlausibleV0Fields(file, OrderOfV0(file)) >= kCountFields - 2;
}

Checkpoint ReadLlama2c(const Blob& file) {
  const Header header = ReadHeader(file.bytes);
  const Layout layout = LayOut(header, file.bytes.size());

  Checkpoint checkpoint;
  checkpoint.format = Format("llama2.c v{}", header.version);
  checkpoint.order = header.order;
  checkpoint.shape = header.shape;
  checkpoint.owners = {file};
  checkpoint.layers.resize(header.shape.layers);
  for (const auto& [id, offset, int8_values] : layout.placements) {
    Matrix& matrix = WeightsOf(checkpoint, id) = OutlineOf(id.role, header.shape);
    matrix.order = header.order;
    matrix.data = file.bytes.data() + offset;
    if (int8_values != 0) {
      matrix.type = TensorType::kInt8;
      matrix.scales = matrix.data + int8_values;
      matrix.group = header.group;
    }
  }
  if (header.tied) checkpoint.classifier = checkpoint.embedding;
  return checkpoint;
}

void SwapLlama2c(Bytes file, const Sink& sink) {
  const Header header = ReadHeader(file);
  const Layout layout = LayOut(header, file.size());

  // The file is passed on in stretches, each as it is or with its 32-bit words reversed.
  Reader reader(file, kNativeOrder);
  const auto copy_to = [&](uint64_t end) { sink(reader.Take(end - reader.offset())); };
  const auto swap_to = [&](uint64_t end) {
    for (std::vector<std::byte> piece; reader.offset() < end; sink(piece)) {
      const Bytes words = reader.Take(std::min<uint64_t>(end - reader.offset(), kSinkPieceBytes));
      piece.assign(words.begin(), words.end());
      SwapBlocks(TensorType::kF32, piece);
    }
  };
  if (header.version != 0) {
    swap_to(kTiedOffset);
    copy_to(kTiedOffset + 1);
    if (header.version == 2) swap_to(kTiedOffset + 1 + sizeof(int32_t));
    copy_to(kV1HeaderBytes);
  }
  for (const Placement& placement : layout.placements) {
    if (placement.int8_values == 0) continue;
    swap_to(placement.offset);
    copy_to(placement.offset + placement.int8_values);
  }
  swap_to(file.size());
}

bool LooksLikeTokenizerBin(Bytes file) { return FindOrder(file).has_value(); }

Vocabulary ReadTokenizerBin(Bytes file) {
  Vocabulary vocabulary;
  std::vector<Piece>& pieces = vocabulary.pieces;
  pieces.reserve(ForEachToken(file, [](uint32_t, std::string_view) {}));

  TextStore store(vocabulary);
  ForEachToken(file, [&](uint32_t score, std::string_view text) {
    pieces.push_back({store.Keep(text, /*mark_spaces=*/true), std::bit_cast<float>(score),
                      ParseBytePiece(text) ? PieceKind::kByte : PieceKind::kNormal});
  });
  if (pieces[kUnknownId].text == "!") {
    Fail(Fault::kUnsupported,
         "it holds a byte-level vocabulary, such as Llama 3's, without the merges; use the "
         "model's GGUF file or Hugging Face folder");
  }

  pieces[kUnknownId].kind = PieceKind::kUnknown;
  for (Piece& piece : std::span(pieces).subspan(kBosId, 2)) {
    piece.kind = PieceKind::kControl;
    // llama2.c's exporter puts newlines around BOS and EOS.
    if (piece.text.starts_with('\n')) piece.text.remove_prefix(1);
    if (piece.text.ends_with('\n')) piece.text.remove_suffix(1);
  }
  vocabulary.unknown = kUnknownId;
  vocabulary.bos = kBosId;
  vocabulary.eos = kEosId;
  return vocabulary;
}

std::vector<std::byte> SwapTokenizerBin(Bytes file) {
  const ByteOrder order = OrderOfTokenizer(file);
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
