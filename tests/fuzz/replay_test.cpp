// The fuzz targets without libFuzzer, so that they run on every CPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <random>

#include "tests/fuzz/allocations.h"
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"
#include "ullm/base/bytes.h"
#include "ullm/base/file.h"
#include "ullm/base/pages.h"

namespace ullm::fuzz {
namespace {

// No input here has more than a few kilobytes.
constexpr size_t kLargestAllocation = size_t{4} << 20;

std::map<std::string, std::string> InputsIn(const std::string& folder) {
  std::map<std::string, std::string> inputs;
  if (!Exists(folder)) return inputs;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    inputs[entry.path().filename()] = AsText(LoadFile(entry.path()).bytes);
  }
  return inputs;
}

// The same damage on every CPU and with every library, which a distribution would not give.
class Vandal {
 public:
  std::string Truncate(const std::string& input) { return input.substr(0, Place(input)); }

  std::string Corrupt(std::string input) {
    const size_t at = Place(input);
    const size_t digits = input.find_first_of(kDigits, at);
    if (digits != std::string::npos && Below(3) == 0) {
      return input.replace(digits, input.find_first_not_of(kDigits, digits) - digits,
                           Format("{}", Extreme()));
    }
    const std::string field = Field();
    return input.replace(at, field.size(), field.substr(0, input.size() - at));
  }

 private:
  static constexpr std::string_view kDigits = "0123456789";

  size_t Below(size_t limit) { return random_() % limit; }

  // Headers come first, so early places are the likeliest.
  size_t Place(const std::string& input) {
    constexpr std::array<size_t, 4> kReaches = {40, 400, 1500, SIZE_MAX};
    return Below(std::min(input.size(), kReaches[Below(kReaches.size())]));
  }

  // At or beside a power of two at which a check or a type may give way.
  int64_t Extreme() {
    constexpr std::array kPowers = {0, 1, 7, 8, 10, 16, 20, 24, 30, 31, 32, 33, 62, 63};
    const uint64_t power = uint64_t{1} << kPowers[Below(kPowers.size())];
    const uint64_t near = power + Below(3) - 1;
    return static_cast<int64_t>(Below(4) == 0 ? -near : near);
  }

  std::string Field() {
    Writer writer(Below(2) == 0 ? ByteOrder::kLittle : ByteOrder::kBig);
    const size_t kind = Below(3);
    if (kind == 0) writer.Write(static_cast<uint8_t>(Below(256)));
    if (kind == 1) writer.Write(static_cast<uint32_t>(Extreme()));
    if (kind == 2) writer.Write(Extreme());
    return std::string(AsText(std::move(writer).Release()));
  }

  std::mt19937 random_{970};
};

class Fuzz : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override { ASSERT_FALSE(seeds_.empty()) << "ctest makes the seeds"; }

  void ExpectSurvives(const std::string& input, const std::string& name) {
    TakeLargestAllocation();
    EXPECT_NO_THROW(Accepts(target_, input)) << name;
    EXPECT_LE(TakeLargestAllocation(), kLargestAllocation) << name;
  }

  void Sweep(size_t rounds, const auto& damage) {
    if (platform::Environment("ULLM_TEST_LONG")) rounds *= 30;
    for (size_t round = 0; round < rounds; ++round) {
      const auto& [name, seed] = *std::next(seeds_.begin(), round % seeds_.size());
      ExpectSurvives(damage(seed), Format("{}, round {}", name, round));
    }
  }

  const Target& target_ = Targets()[GetParam()];
  std::map<std::string, std::string> seeds_ = InputsIn(JoinPath(ULLM_FUZZ_SEEDS, target_.name));
  Vandal vandal_;
};

TEST_P(Fuzz, AcceptsEverySeed) {
  for (const auto& [name, seed] : seeds_) EXPECT_TRUE(Accepts(target_, seed)) << name;
}

TEST(Allocations, AreSeenEvenForPages) {
  const Buffer<char> pages(kLargestAllocation + 1);
  EXPECT_GT(TakeLargestAllocation(), kLargestAllocation);
}

TEST_P(Fuzz, SurvivesTheCorpus) {
  const auto corpus = InputsIn(JoinPath(SourcePath("tests/fuzz/corpus"), target_.name));
  ExpectSurvives("", "an empty file");
  for (const auto& [name, input] : corpus) ExpectSurvives(input, name);
}

TEST_P(Fuzz, SurvivesTruncation) {
  Sweep(40, [&](const std::string& seed) { return vandal_.Truncate(seed); });
}

TEST_P(Fuzz, SurvivesCorruption) {
  Sweep(120, [&](const std::string& seed) { return vandal_.Corrupt(seed); });
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzz, testing::Range(size_t{0}, Targets().size()),
                         [](const auto& each) { return std::string(Targets()[each.param].name); });

}  // namespace
}  // namespace ullm::fuzz
