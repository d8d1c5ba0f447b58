#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/guarded.h"
#include "ullm/kernels/kernels.h"
#include "ullm/tensor/random.h"

namespace ullm {
namespace {

// A head's cache, filled by the layout's description, beside the plain numbers that it stands for.
template <class Stored>
struct FilledCache {
  static constexpr bool kStepped = sizeof(Stored) == 1;

  FilledCache(size_t head_size, size_t length, Noise& noise)
      : size(head_size),
        padded(RoundUp(size, kKvLanes)),
        keys(RoundUp(length, kKvLanes) * size),
        values(length * padded),
        key_steps(RoundUp(length, kScorePadding)),
        value_steps(RoundUp(length, kScorePadding)) {
    // What a truncated sequence leaves behind must not matter.
    std::ranges::fill(key_steps.span(), NAN);
    std::ranges::fill(value_steps.span(), NAN);
    std::ranges::fill(keys.span(), kStepped ? 99 : NAN);
    const auto number = [&] {
      return static_cast<Stored>(kStepped ? noise.Between(-127, 127) : noise.Between(-2, 2));
    };
    for (size_t position = 0; position < length; ++position) {
      key_steps[position] = kStepped ? noise.Between(0, 0.03F) : 1;
      value_steps[position] = kStepped ? noise.Between(0, 0.03F) : 1;
      for (size_t i = 0; i < size; ++i) {
        Key(position, i) = number();
        values[position * padded + i] = number();
      }
    }
  }

  Stored& Key(size_t position, size_t i) const {
    return keys[(position / kKvLanes * size + i) * kKvLanes + position % kKvLanes];
  }

  KvHead head() const {
    return {kStepped ? KvType::kQ8 : KvType::kF32,
            size,
            padded,
            reinterpret_cast<std::byte*>(keys.data()),
            reinterpret_cast<std::byte*>(values.data()),
            key_steps.data(),
            value_steps.data()};
  }

  std::vector<double> Reference(const float* query, size_t length, double scale) const {
    std::vector<double> output(size);
    double total = 0;
    for (size_t position = 0; position < length; ++position) {
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += double{query[i]} * Key(position, i);
      const double weight = std::exp(score * key_steps[position] * scale);
      total += weight;
      for (size_t i = 0; i < size; ++i)
        output[i] += weight * value_steps[position] * values[position * padded + i];
    }
    for (double& value : output) value /= total;
    return output;
  }

  size_t size;
  size_t padded;
  Guarded<Stored> keys;
  Guarded<Stored> values;
  Guarded<float> key_steps;
  Guarded<float> value_steps;
};

template <class Stored>
void ExpectAttention() {
  Noise noise(10);
  for (const size_t head_size : {2, 8, 22, 48, 128}) {
    for (const size_t longest : {1, 5, 16, 33, 150}) {
      const FilledCache<Stored> cache(head_size, longest, noise);
      std::vector<size_t> lengths(1 + noise.Below(kMostQueries), longest);
      for (size_t q = 1; q < lengths.size(); ++q) lengths[q] = 1 + noise.Below(longest);
      std::ranges::sort(lengths);
      const size_t count = lengths.size();
      const Guarded<float> queries(count * cache.padded);
      for (float& value : queries.span()) value = noise.Between(-2, 2);

      for (const Kernels* kernels : AvailableKernels()) {
        SCOPED_TRACE(testing::Message() << kernels->name << ", " << head_size << " x " << longest);
        const Guarded<float> outputs(count * cache.padded);
        const Guarded<float> alone(cache.padded);
        const Guarded<float> scores(count * RoundUp(longest, kScorePadding));
        std::ranges::fill(scores.span(), NAN);
        kernels->attend({cache.head(), 0.3F, count, lengths.data(), queries.data(), outputs.data(),
                         scores.data()});
        for (size_t q = 0; q < count; ++q) {
          const float* query = &queries[q * cache.padded];
          const std::vector<double> expected = cache.Reference(query, lengths[q], 0.3F);
          kernels->attend({cache.head(), 0.3F, 1, &lengths[q], query, alone.data(), scores.data()});
          for (size_t i = 0; i < head_size; ++i) {
            ASSERT_NEAR(outputs[q * cache.padded + i], expected[i], 3e-5);
            ASSERT_EQ(outputs[q * cache.padded + i], alone[i]) << "its company changed a result";
          }
        }
      }
    }
  }
}

TEST(Attention, OverFloats) { ExpectAttention<float>(); }
TEST(Attention, OverBytes) { ExpectAttention<int8_t>(); }

}  // namespace
}  // namespace ullm
