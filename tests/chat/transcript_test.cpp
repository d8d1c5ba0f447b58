#include "ullm/chat/transcript.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/base/file.h"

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

TEST(Transcript, KeepsTheMembersThatItDoesNotUse) {
  const TemporaryFolder folder;
  const std::string path = folder.Write(
      "a.json",
      AsBytes(
          R"({"model": "m", "messages": [{"role": "user", "content": "hi", "name": "N"}], "n": 1})"));
  std::string envelope;
  const std::vector<Message> messages = LoadTranscript(path, &envelope);
  SaveTranscript(path, messages);
  SaveTranscript(folder.Path("b.json"), messages, {.envelope = envelope});
  for (const std::string& saved : {path, folder.Path("b.json")}) {
    std::string text(AsText(LoadFile(saved).bytes));
    std::erase_if(text, [](char c) { return c <= ' '; });
    EXPECT_EQ(text,
              R"({"model":"m","messages":[{"role":"user","content":"hi","name":"N"}],"n":1})");
  }
}

TEST(Transcript, KeepsTokensOnlyIfAsked) {
  const TemporaryFolder folder;
  const std::vector<Message> messages = {{"user", "hi"}, {"assistant", "ab", {4, 5}}};
  for (const bool keeps : {true, false}) {
    SaveTranscript(folder.Path("a.json"), messages, {.keeps_tokens = keeps});
    EXPECT_EQ(LoadTranscript(folder.Path("a.json"))[1].tokens.size(), keeps ? 2 : 0);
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
