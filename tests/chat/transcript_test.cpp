#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/base/file.h"
#include "ullm/chat/request.h"

namespace ullm {
namespace {

TEST(Transcript, SurvivesSavingAndLoading) {
  const std::vector<Message> messages = {
      {"system", ""}, {"user", "\"ö\" \\ 株\n\t\x01"}, {"assistant", " 🙂 "}, {"user", "and?"}};
  const TemporaryFolder folder;
  SaveTranscript(folder.Path("a b.json"), {messages});
  EXPECT_EQ(LoadTranscript(folder.Path("a b.json")).messages, messages);
}

TEST(Transcript, ReadsWhatEditorsAndOtherProgramsWrite) {
  const std::string list = "[\r\n{\"content\": \"hi\", \"role\": \"user\", \"name\": 7}\r]\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : list) utf16 += {c, '\0'};
  for (const std::string& file :
       {list, "\xEF\xBB\xBF" + list, utf16, R"({"model": "m", "messages": )" + list + "}"}) {
    EXPECT_EQ(ParseTranscript(AsBytes(file)).messages,
              (std::vector<Message>{
                  {.role = "user", .content = "hi", .other_members = R"({"name":7})"}}));
  }
}

TEST(Transcript, KeepsTheMembersThatItDoesNotUse) {
  const TemporaryFolder folder;
  const std::string path = folder.Write(
      "a.json",
      AsBytes(
          R"({"model": "m", "messages": [{"role": "user", "content": "hi", "name": "N"}], "n": 1})"));
  const Transcript transcript = LoadTranscript(path);
  SaveTranscript(path, {transcript.messages});
  SaveTranscript(folder.Path("b.json"), transcript);
  for (const std::string& saved : {path, folder.Path("b.json")}) {
    std::string text(AsText(LoadFile(saved).bytes));
    std::erase_if(text, [](char c) { return c <= ' '; });
    EXPECT_EQ(text,
              R"({"model":"m","messages":[{"role":"user","content":"hi","name":"N"}],"n":1})");
  }
}

TEST(Transcript, KeepsDocumentsRetriesAndSettings) {
  const TemporaryFolder folder;
  const Transcript transcript = {{{"user", "text\n\nwhy?", 6, 2}}, {"--top-k=3"}};
  SaveTranscript(folder.Path("a.json"), transcript);
  EXPECT_EQ(LoadTranscript(folder.Path("a.json")), transcript);

  const auto edited =
      AsBytes(R"([{"role": "user", "content": "a text\n\nwhy?", "ullm_document_bytes": 6}])");
  EXPECT_EQ(ParseTranscript(edited).messages.at(0).document_bytes, 0);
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
  EXPECT_TRUE(refuses(
      R"([{"role": "system", "content": ""}, {"role": "assistant", "content": ""}])", "message 2"));
}

}  // namespace
}  // namespace ullm
