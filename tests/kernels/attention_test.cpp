#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/guarded.h"
#include "ullm/kernels/kernels.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm {
namespace {

struct Expected {
  double value = 0;
  double doubt = 3e-5;
};

// Rounds `numbers` to 8 bits in blocks. One that lies too near a tie is in doubt by a step.
std::vector<Expected> Rounded(std::span<const double> numbers) {
  std::vector<Expected> rounded;
  for (size_t first = 0; first < numbers.size(); first += kInputBlockValues) {
    const auto block = numbers.subspan(first, std::min(kInputBlockValues, numbers.size() - first));
    double step = 0;
    for (const double number : block) step = std::max(step, std::abs(number) / 127);
    for (const double number : block) {
      const double exact = step > 0 ? number / step : 0;
      const double level = std::lround(exact);
      rounded.push_back({level * step, std::abs(exact - level) > 0.498 ? step : 0});
    }
  }
  return rounded;
}

// A head's cache, filled by the layout's description, beside the plain numbers that it stands for.
template <class Stored>
struct FilledCache {
  static constexpr bool kStepped = sizeof(Stored) == 1;
  static constexpr size_t kDepth = kKvDepth<Stored>;
  static constexpr double kZero = kStepped ? kKvZero : 0;

  FilledCache(size_t head_size, size_t length, Noise& noise)
      : size(head_size),
        padded(RoundUp(size, kKvLanes)),
        keys(RoundUp(length, kKvLanes) * padded),
        values(RoundUp(length, kKvLanes) * padded),
        key_steps(RoundUp(length, kScorePadding)),
        value_steps(RoundUp(length, kScorePadding)) {
    // What a truncated sequence leaves behind must not matter.
    std::ranges::fill(key_steps.span(), NAN);
    std::ranges::fill(value_steps.span(), NAN);
    std::ranges::fill(keys.span(), kStepped ? 99 : NAN);
    std::ranges::fill(values.span(), kStepped ? 99 : NAN);
    const auto number = [&] {
      return static_cast<Stored>(kStepped ? noise.Between(1, 255) : noise.Between(-2, 2));
    };
    for (size_t position = 0; position < length; ++position) {
      key_steps[position] = kStepped ? noise.Between(0, 0.03F) : 1;
      value_steps[position] = kStepped ? noise.Between(0, 0.03F) : 1;
      for (size_t i = 0; i < size; ++i) {
        Key(position, i) = number();
        Value(position, i) = number();
      }
    }
  }

  Stored& Key(size_t position, size_t i) const {
    const size_t row = (position / kKvLanes * padded + i) / kDepth;
    return keys[(row * kKvLanes + position % kKvLanes) * kDepth + i % kDepth];
  }

  Stored& Value(size_t position, size_t i) const {
    return values[(position / kDepth * padded + i) * kDepth + position % kDepth];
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

  std::vector<Expected> Reference(const float* query, size_t length, size_t window,
                                  double scale) const {
    std::vector<double> weights(length);
    double total = 0;
    for (size_t position = 0; position < length; ++position) {
      if (window != 0 && length - position > window) continue;
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += query[i] * (Key(position, i) - kZero);
      const double weight = std::exp(score * key_steps[position] * scale);
      total += weight;
      weights[position] = weight * value_steps[position];
    }
    const std::vector<Expected> rounded = Rounded(weights);
    std::vector<Expected> output(size);
    for (size_t position = 0; position < length; ++position) {
      const Expected weight = kStepped ? rounded[position] : Expected{weights[position], 0};
      for (size_t i = 0; i < size; ++i) {
        const double share = (Value(position, i) - kZero) / total;
        output[i].value += weight.value * share;
        output[i].doubt += weight.doubt * std::abs(share);
      }
    }
    return output;
  }

  size_t size;
  size_t padded;
  Guarded<Stored> keys;
  Guarded<Stored> values;
  Guarded<float> key_steps;
  Guarded<float> value_steps;
};

// Multiples of a step, with 127 of them in every block, lose nothing when they are rounded.
void MakeQuery(Noise& noise, std::span<float> query) {
  float step = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    const bool starts_block = i % kInputBlockValues == 0;
    if (starts_block) step = noise.Between(0.004F, 0.016F);
    query[i] = step * (starts_block ? 127 : static_cast<float>(noise.Below(255)) - 127);
  }
}

template <class Stored>
void ExpectAttention(size_t window) {
  Noise noise(10);
  for (const size_t head_size : {2, 8, 22, 48, 128, 150}) {
    for (const size_t longest : {1, 5, 16, 33, 150}) {
      const FilledCache<Stored> cache(head_size, longest, noise);
      std::vector<size_t> lengths(1 + noise.Below(kMostQueries), longest);
      for (size_t q = 1; q < lengths.size(); ++q) lengths[q] = 1 + noise.Below(longest);
      std::ranges::sort(lengths);
      const size_t count = lengths.size();
      const Guarded<float> queries(count * cache.padded);
      std::ranges::fill(queries.span(), NAN);
      for (size_t q = 0; q < count; ++q) MakeQuery(noise, {&queries[q * cache.padded], head_size});

      for (const Kernels* kernels : AvailableKernels()) {
        SCOPED_TRACE(testing::Message() << kernels->name << ", " << head_size << " x " << longest);
        const Guarded<float> outputs(count * cache.padded);
        const Guarded<float> alone(cache.padded);
        const Guarded<float> scores(count * RoundUp(longest, kScorePadding));
        std::ranges::fill(scores.span(), NAN);
        kernels->attend({cache.head(), 0.3F, count, lengths.data(), queries.data(), outputs.data(),
                         scores.data(), window});
        for (size_t q = 0; q < count; ++q) {
          const float* query = &queries[q * cache.padded];
          const std::vector<Expected> expected = cache.Reference(query, lengths[q], window, 0.3F);
          kernels->attend(
              {cache.head(), 0.3F, 1, &lengths[q], query, alone.data(), scores.data(), window});
          for (size_t i = 0; i < head_size; ++i) {
            ASSERT_NEAR(outputs[q * cache.padded + i], expected[i].value, expected[i].doubt);
            ASSERT_EQ(outputs[q * cache.padded + i], alone[i])
                << "the other queries changed a result";
          }
        }
      }
    }
  }
}

TEST(Attention, OverFloats) { ExpectAttention<float>(0); }
TEST(Attention, OverBytes) { ExpectAttention<uint8_t>(0); }
TEST(Attention, OverAWindowOfFloats) { ExpectAttention<float>(13); }
TEST(Attention, OverAWindowOfBytes) { ExpectAttention<uint8_t>(13); }

}  // namespace
}  // namespace ullm
