#include "ullm/formats/llama2c.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>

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

struct Header {
  ByteOrder order;
  int version = 0;
  Shape shape = {};
  bool tied = true;
  size_t group = 0;  // v2 only.
};

Header ReadHeader(Bytes file) {
  const auto order = OrderOfMagic(file);
  Header header = {order.value_or(OrderOfV0(file))};
  Reader reader(Reader(file, header.order).Take(order ? kV1HeaderBytes : kV0HeaderBytes),
                header.order);
  const auto next = [&] { return int64_t{reader.Read<int32_t>()}; };
  if (order) {
    reader.Take(sizeof(kMagic));
    header.version = reader.Read<int32_t>();
    if (header.version != 1 && header.version != 2) {
      Fail(Fault::kUnsupported,
           "it is a llama2.c checkpoint of version {}; export version 0, 1 or 2", header.version);
    }
  }
  ClaimedShape claim = {next(), next(), next(), next(), next(), std::nullopt, next(), next()};
  header.tied = order ? reader.Read<uint8_t>() != 0 : claim.vocab > 0;
  if (!order) claim.vocab = std::abs(claim.vocab);
  header.shape = ValidShape(claim);
  if (header.version == 2) {
    const int64_t group = next();
    if (group < 1) FailCorrupt("its group size is {}", group);
    header.group = static_cast<size_t>(group);
  }
  return header;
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

// The limits on a Shape keep the sums far from overflowing.
Checkpoint ReadLlama2c(const Blob& file) {
  const auto [order, version, shape, tied, group] = ReadHeader(file.bytes);
  Checkpoint checkpoint;
  checkpoint.format = Format("llama2.c v{}", version);
  checkpoint.order = order;
  checkpoint.shape = shape;
  checkpoint.owners = {file};
  checkpoint.layers.resize(shape.layers);
  uint64_t size = version == 0 ? kV0HeaderBytes : kV1HeaderBytes;
  const auto take = [&](uint64_t bytes) {
    return file.bytes.data() +
           std::min<uint64_t>(std::exchange(size, size + bytes), file.bytes.size());
  };
  for (const Role role : version == 0 ? kV0Roles : kV1Roles) {
    if (role == kClassifier && tied) continue;
    const bool int8 = group != 0 && !IsNorm(role);
    Matrix matrix = OutlineOf(role, shape);
    matrix.order = order;
    if (int8 && matrix.values() % group != 0) {
      FailCorrupt("its group size, {}, does not divide a matrix of {} values", group,
                  matrix.values());
    }
    for (size_t layer = 0; layer < (IsInLayer(role) ? shape.layers : 1); ++layer) {
      matrix.data = take(matrix.values() * (int8 ? 1 : sizeof(float)));
      if (int8) {
        matrix = {TensorType::kInt8,
                  order,
                  matrix.data,
                  matrix.rows,
                  matrix.columns,
                  take(matrix.values() / group * sizeof(float)),
                  group};
      }
      checkpoint[{role, layer}] = matrix;
    }
    // v0 stores RoPE's cosines and sines here, which nobody reads.
    if (version == 0 && role == kFinalNorm) {
      take(uint64_t{shape.context} * shape.head_size * sizeof(float));
    }
  }
  if (size != file.bytes.size()) RefuseSize(size, file.bytes.size());
  if (tied) checkpoint.classifier = checkpoint.embedding;
  return checkpoint;
}

void SwapLlama2c(Bytes file, const Sink& sink) {
  const Header header = ReadHeader(file);
  const Checkpoint checkpoint = ReadLlama2c({file, nullptr});
  std::vector<TensorId> ids = TensorsOf(checkpoint);
  std::ranges::sort(ids, {}, [&](TensorId id) { return checkpoint[id].data; });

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
  for (const TensorId id : ids) {
    if (checkpoint[id].scales == nullptr) continue;
    swap_to(checkpoint[id].data - file.data());
    copy_to(checkpoint[id].scales - file.data());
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
