#include "ullm/chat/transcript.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "tests/support/files.h"

namespace ullm {
namespace {

TEST(Transcript, SurvivesSavingAndLoading) {
  const std::vector<Message> messages = {
      {"system", ""}, {"user", "\"ö\" \\ 株\n\t\x01"}, {"assistant", " 🙂 "}, {"user", "and?"}};
  const TemporaryFolder folder;
  SaveTranscript(folder.Path("a b.json"), messages);
  EXPECT_EQ(LoadTranscript(folder.Path("a b.json")), messages);
}

TEST(Transcript, ReadsWhatEditorsAndOtherProgramsWrite) {
  const std::string list = "[\r\n{\"content\": \"hi\", \"role\": \"user\", \"name\": 7}\r]\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : list) utf16 += {c, '\0'};
  for (const std::string& file :
       {list, "\xEF\xBB\xBF" + list, utf16, R"({"model": "m", "messages": )" + list + "}"}) {
    EXPECT_EQ(ParseTranscript(AsBytes(file)), (std::vector<Message>{{"user", "hi"}}));
  }
}

TEST(Transcript, RefusesOtherJsonByName) {
  const TemporaryFolder folder;
  const auto refuses = [&](std::string_view text, std::string_view words) {
    const std::string path = folder.Write("chat.json", AsBytes(text));
    return Fails([&] { LoadTranscript(path); }, Fault::kMalformed, {path, words});
  };
  EXPECT_TRUE(refuses("[{", "JSON"));
  EXPECT_TRUE(refuses("{}", "not a transcript"));
  EXPECT_TRUE(refuses("[3]", "message 1"));
  EXPECT_TRUE(refuses(R"([{"role": "user", "content": null}])", "strings"));
  EXPECT_TRUE(refuses(R"([{"role": "tool", "content": ""}])", "'tool'"));
  EXPECT_TRUE(refuses(R"([{"role": "user", "content": ""}, {"role": "user", "content": ""}])",
                      "message 2"));
}

}  // namespace
}  // namespace ullm
