#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "tests/support/expect_error.h"
#include "tests/support/guarded.h"
#include "ullm/kernels/kernels.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm {
namespace {

struct Arrays {
  const Kernels& kernels;
  size_t count;
  Guarded<float> a;
  Guarded<float> b;
  Guarded<float> out;
};

// Every set, on counts around each vector boundary, aligned and not, with values within `range`.
template <class Check>
void ForEachArray(float range, const Check& check) {
  Noise noise(9);
  for (const Kernels* kernels : AvailableKernels()) {
    for (const size_t count : {1, 2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 48, 64, 66, 170, 1000}) {
      const size_t aligning = (0 - count) % 4 * sizeof(float);
      for (const size_t slack : {size_t{0}, size_t{4}, aligning}) {
        SCOPED_TRACE(testing::Message()
                     << kernels->name << ", count " << count << ", slack " << slack);
        const Arrays arrays = {*kernels, count, Guarded<float>(count, slack),
                               Guarded<float>(count, slack), Guarded<float>(count, slack)};
        for (float& value : arrays.a.span()) value = noise.Between(-range, range);
        for (float& value : arrays.b.span()) value = noise.Between(-range, range);
        check(arrays);
        if (slack > 0) {
          EXPECT_EQ(arrays.out.data()[count], 0) << "it wrote past the end";
        }
      }
    }
  }
}

TEST(Elementwise, RmsNorm) {
  ForEachArray(3, [](const Arrays& x) {
    x.kernels.rms_norm(x.a.data(), x.b.data(), x.count, 0.25F, x.out.data());
    double squares = 0;
    for (const double value : x.a.span()) squares += value * value;
    const double root = std::sqrt(squares / static_cast<double>(x.count) + 0.25);
    for (size_t i = 0; i < x.count; ++i) ASSERT_NEAR(x.out[i], x.b[i] * (x.a[i] / root), 1e-5);
  });
}

TEST(Elementwise, Swiglu) {
  for (const float range : {5.0F, 200.0F}) {
    ForEachArray(range, [](const Arrays& x) {
      x.kernels.swiglu(x.a.data(), x.b.data(), x.count, x.out.data());
      for (size_t i = 0; i < x.count; ++i) {
        const double expected = x.a[i] / (1 + std::exp(-double{x.a[i]})) * x.b[i];
        ASSERT_NEAR(x.out[i], expected, 1e-6 * std::abs(expected) + 1e-30);
      }
    });
  }
}

TEST(Elementwise, Geglu) {
  for (const float range : {5.0F, 200.0F, 1e15F}) {
    ForEachArray(range, [](const Arrays& x) {
      x.kernels.geglu(x.a.data(), x.b.data(), x.count, x.out.data());
      for (size_t i = 0; i < x.count; ++i) {
        const double gate = x.a[i];
        const double inner =
            std::sqrt(2 / std::numbers::pi) * (gate + 0.044715 * gate * gate * gate);
        ASSERT_NEAR(x.out[i], gate / 2 * (1 + std::tanh(inner)) * x.b[i],
                    1e-6 * std::abs(gate * x.b[i]));
      }
    });
  }
}

TEST(Elementwise, AddScaled) {
  ForEachArray(1, [](const Arrays& x) {
    x.kernels.add_scaled(x.a.data(), x.b.data(), 0.25F, x.count, x.out.data());
    for (size_t i = 0; i < x.count; ++i) ASSERT_EQ(x.out[i], x.a[i] + x.b[i] / 4);
  });
}

TEST(Elementwise, AddWorksInPlace) {
  ForEachArray(1, [](const Arrays& x) {
    std::ranges::copy(x.a.span(), x.out.data());
    x.kernels.add_scaled(x.out.data(), x.b.data(), 1, x.count, x.out.data());
    for (size_t i = 0; i < x.count; ++i) ASSERT_EQ(x.out[i], x.a[i] + x.b[i]);
  });
}

TEST(Elementwise, Softmax) {
  for (const float scale : {1e-6F, 0.7F, 30.0F, 1e38F}) {
    ForEachArray(8, [&](const Arrays& x) {
      if (x.count > 2) x.a[1] = -INFINITY;
      x.kernels.softmax(x.a.data(), x.count, scale, x.out.data());
      const double max = std::ranges::max(x.a.span());
      double sum = 0;
      for (const double value : x.a.span()) sum += std::exp((value - max) * scale);
      for (size_t i = 0; i < x.count; ++i) {
        const double expected = std::exp((x.a[i] - max) * scale) / sum;
        ASSERT_NEAR(x.out[i], expected, 2e-5 * expected + 1e-36);
      }
    });
  }
}

TEST(Elementwise, PeakFindsTheMagnitudeAndWhatIsNotFinite) {
  ForEachArray(1, [](const Arrays& x) {
    x.a[x.count / 2] = -7;
    EXPECT_EQ(x.kernels.peak(x.a.data(), x.count), 7);
    x.a[x.count - 1] = -NAN;
    EXPECT_TRUE(std::isnan(x.kernels.peak(x.a.data(), x.count)));
  });
}

TEST(Elementwise, RoundToBytes) {
  ForEachArray(127 * 0.3F, [](const Arrays& x) {
    const Guarded<uint8_t> levels(x.count);
    x.kernels.round_to_bytes(x.a.data(), x.count, 0.3F, levels.data());
    for (size_t i = 0; i < x.count; ++i) ASSERT_NEAR(levels[i] - kKvZero, x.a[i] / 0.3, 0.5001);
    std::ranges::fill(x.a.span(), 0);
    x.kernels.round_to_bytes(x.a.data(), x.count, 0, levels.data());
    EXPECT_EQ(std::ranges::count(levels.span(), kKvZero), x.count);
  });
}

TEST(Elementwise, ArgmaxTakesTheFirstOfEquals) {
  ForEachArray(1, [](const Arrays& x) {
    for (float& value : x.a.span()) value -= 2;
    x.a[x.count - 1] = std::ranges::max(x.a.span());
    EXPECT_EQ(x.kernels.argmax(x.a.data(), x.count),
              std::ranges::max_element(x.a.span()) - x.a.span().begin());
  });
}

TEST(Elementwise, Select) {
  ForEachArray(1, [](const Arrays& x) {
    for (const float floor : {-INFINITY, x.a[0], 0.98F, 2.0F}) {
      std::vector<uint32_t> expected;
      for (uint32_t i = 0; i < x.count; ++i) {
        if (x.a[i] >= floor) expected.push_back(i);
      }
      const Guarded<uint32_t> found(x.count);
      const size_t count = x.kernels.select(x.a.data(), x.count, floor, found.data());
      EXPECT_EQ(std::vector(found.data(), found.data() + count), expected);
    }
  });
}

TEST(Kernels, AreChosenByName) {
  EXPECT_EQ(&ChooseKernels("auto"), AvailableKernels().front());
  EXPECT_EQ(&ChooseKernels("scalar"), AvailableKernels().back());
  EXPECT_TRUE(Fails([] { ChooseKernels("neon"); }, Fault::kUnsupported, {"neon", "scalar"}));
}

}  // namespace
}  // namespace ullm
