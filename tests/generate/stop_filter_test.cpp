#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "ullm/generate/text_stream.h"

namespace ullm {
namespace {

TEST(StopFilter, StopsAtTheSamePlaceWhereverTheTextIsCut) {
  const std::string text = "one aab aaab\nUser: two";
  for (const std::string stop : {"aaab", "\nUser:", "o", "two", "absent", "two!"}) {
    for (size_t step = 1; step <= text.size(); ++step) {
      StopFilter filter({stop, "never"});
      std::string passed;
      for (size_t at = 0; at < text.size(); at += step) {
        passed += filter.Push(text.substr(at, step));
      }
      EXPECT_EQ(passed + filter.Finish(), text.substr(0, text.find(stop)));
      EXPECT_EQ(filter.stopped(), text.find(stop) != std::string::npos);
    }
  }
}

TEST(StopFilter, HoldsBackOnlyWhatMayBeginAStop) {
  StopFilter filter({"END"});
  EXPECT_EQ(filter.Push("the E"), "the ");
  EXPECT_EQ(filter.Push("N"), "");
  EXPECT_EQ(filter.Push("E"), "EN");
  EXPECT_EQ(filter.Push("x"), "Ex");
}

TEST(StopFilter, TheEarliestStopWins) { EXPECT_EQ(StopFilter({"c", "b"}).Push("abc"), "a"); }

TEST(StopFilter, RefusesStopsThatAreNotText) {
  EXPECT_TRUE(Fails([] { return StopFilter({""}); }, Fault::kArgument, {"stop string"}));
  EXPECT_TRUE(Fails([] { return StopFilter({"\xA9"}); }, Fault::kArgument, {"UTF-8"}));
}

}  // namespace
}  // namespace ullm
