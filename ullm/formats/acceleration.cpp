// The bytes of the learnt tables.
#include "ullm/formats/checkpoint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ullm {
namespace {

constexpr uint32_t kTablesVersion = 1;

uint64_t ShortlistChecksum(size_t list_rows, Bytes matrices) {
  return XXH64(matrices.data(), matrices.size(), list_rows);
}

}  // namespace

std::vector<uint32_t> Phrase::HashesAtEnd(std::span<const Token> text) {
  std::vector<uint32_t> hashes;
  for (uint32_t hash = 0; hashes.size() < std::min(kLongest, text.size());) {
    hash = (hash + static_cast<uint32_t>(text.rbegin()[std::ssize(hashes)]) + 1) * 0x9e3779b1;
    hashes.push_back(hash ^= hash >> 15);
  }
  return hashes;
}

Phrase Acceleration::phrase(size_t index) const {
  Reader reader(phrases.subspan(index * Phrase::kBytes), ByteOrder::kLittle);
  return {reader.Read<uint32_t>(), reader.Read<uint32_t>(), reader.Read<uint16_t>()};
}

Acceleration ReadAcceleration(Bytes bytes, size_t dim, size_t vocab) {
  Acceleration tables;
  // The kernels need an even address. Only a file whose keys were rearranged has an odd one.
  if (reinterpret_cast<uintptr_t>(bytes.data()) % 2 != 0) {
    const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *copy;
    tables.owner = copy;
  }
  Reader reader(bytes, ByteOrder::kLittle);
  if (const auto version = reader.Read<uint32_t>(); version != kTablesVersion) {
    Fail(Fault::kUnsupported, "they are of version {}, and this ullm reads {}", version,
         kTablesVersion);
  }
  const auto rank = reader.Read<uint32_t>();
  tables.list_rows = reader.Read<uint32_t>();
  const auto checksum = reader.Read<uint64_t>();
  if (rank % 32 != 0 || rank > dim) Fail(Fault::kMalformed, "their rank cannot be {}", rank);

  const size_t start = reader.offset();
  const auto take = [&](TensorType type, size_t rows, size_t columns) {
    const Bytes data = reader.Take(StorageBytes(type, uint64_t{rows} * columns));
    return Matrix{type, ByteOrder::kLittle, data.data(), rows, columns};
  };
  if (rank != 0) {
    tables.mean = take(TensorType::kF32, 1, dim);
    tables.projection = take(TensorType::kF16, rank, dim);
    tables.bias = take(TensorType::kF32, 1, vocab);
    tables.narrow = take(TensorType::kQ4_0, vocab, rank);
  }
  if (checksum !=
      ShortlistChecksum(tables.list_rows, bytes.first(reader.offset()).subspan(start))) {
    Fail(Fault::kMalformed, "they are damaged; download or convert it again");
  }
  tables.phrases = reader.Take(reader.remaining());
  tables.bytes = bytes.size();
  return tables;
}

std::vector<std::byte> WriteAcceleration(size_t rank, size_t list_rows, Bytes matrices,
                                         std::span<const Phrase> phrases) {
  Writer writer(ByteOrder::kLittle);
  writer.Write(kTablesVersion);
  writer.Write(static_cast<uint32_t>(rank));
  writer.Write(static_cast<uint32_t>(list_rows));
  writer.Write(ShortlistChecksum(list_rows, matrices));
  writer.Append(matrices);
  for (const Phrase& phrase : phrases) {
    writer.Write(phrase.hash);
    writer.Write(phrase.token);
    writer.Write(phrase.count);
  }
  return std::move(writer).Release();
}

}  // namespace ullm
