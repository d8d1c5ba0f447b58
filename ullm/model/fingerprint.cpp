#include "ullm/model/fingerprint.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/model/hash.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

class Hasher {
 public:
  uint64_t hash() const { return hash_; }

  template <class... Integers>
  void AddIntegers(Integers... integers) {
    ((hash_ = Hash(static_cast<uint64_t>(integers), hash_)), ...);
  }

  void AddFloats(const std::vector<float>& floats) {
    for (const float value : floats) AddIntegers(std::bit_cast<uint32_t>(value));
  }

  void AddMatrix(const Matrix& matrix) {
    const TypeInfo& info = InfoOf(matrix.type);
    hash_ = Hash(AsBytes(info.name), hash_);
    AddBlocks(matrix.type, matrix.order, {matrix.data, matrix.rows * RowBytes(matrix)});
    if (matrix.type != TensorType::kInt8) return;
    const size_t scales =
        static_cast<size_t>(StorageBytes(matrix)) - matrix.rows * RowBytes(matrix);
    AddBlocks(TensorType::kF32, matrix.order, {matrix.scales, scales});
  }

 private:
  // In little-endian order, by pieces that stay in the L1 cache while they are swapped.
  void AddBlocks(TensorType type, ByteOrder order, Bytes blocks) {
    constexpr size_t kPieceBytes = 16 << 10;
    const size_t step = kPieceBytes - kPieceBytes % InfoOf(type).block_bytes;
    for (size_t done = 0; done < blocks.size(); done += step) {
      Bytes piece = blocks.subspan(done, std::min(step, blocks.size() - done));
      if (order == ByteOrder::kBig) {
        swapped_.assign(piece.begin(), piece.end());
        SwapBlocks(type, swapped_);
        piece = swapped_;
      }
      hash_ = Hash(piece, hash_);
    }
  }

  uint64_t hash_ = 0;
  std::vector<std::byte> swapped_;
};

}  // namespace

uint64_t Fingerprint(const Checkpoint& checkpoint) {
  const Shape& shape = checkpoint.shape;
  const Scales& scales = checkpoint.scales;
  Hasher hasher;
  hasher.AddIntegers(shape.dim, shape.hidden, shape.layers, shape.heads, shape.kv_heads,
                     shape.head_size, shape.vocab, checkpoint.rope.pairing, checkpoint.activation);
  hasher.AddFloats({checkpoint.norm_epsilon, checkpoint.gain_offset, scales.embedding,
                    scales.attention.value_or(0), scales.residual, scales.logit_divisor});
  for (const Rope* rope : {&checkpoint.rope, &checkpoint.local_rope}) {
    hasher.AddFloats({rope->base, rope->linear_factor});
    hasher.AddFloats(rope->divisors);
  }
  for (const LayerWeights& layer : checkpoint.layers) {
    hasher.AddIntegers(layer.config.rope, layer.config.window);
  }
  for (const TensorId slot : TensorsOf(checkpoint)) hasher.AddMatrix(WeightsOf(checkpoint, slot));
  return hasher.hash();
}

}  // namespace ullm
