#include "ullm/base/text_index.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/expect_error.h"

namespace ullm {
namespace {

TEST(TextIndex, FindsTheFirstOfManyEquals) {
  std::vector<std::string_view> items(5000, "same");
  items[0] = "";
  const TextIndex<std::string_view> index(items);
  EXPECT_EQ(index.Find(""), 0U);
  EXPECT_EQ(index.Find("same"), 1U);
  EXPECT_EQ(index.Find("sam"), std::nullopt);
  EXPECT_EQ(TextIndex<std::string_view>({}).Find("same"), std::nullopt);
}

TEST(TextIndex, RefusesEntriesChosenToCollide) {
  std::vector<std::string> texts;
  for (int i = 0; texts.size() < 700; ++i) {
    if (std::string text = std::to_string(i); HashText(text) >> 26 == 0) texts.push_back(text);
  }
  const std::vector<std::string_view> items(texts.begin(), texts.end());
  EXPECT_TRUE(Fails([&] { TextIndex<std::string_view>{items}; }, Fault::kMalformed, {"collide"}));
}

}  // namespace
}  // namespace ullm
