// usage: text_probe VOCABULARY < QUESTIONS
//
// Answers a JSON list of questions with a JSON list. A string is answered with its ids and their
// text. An object of "messages", "template" and "time" is answered with the detected layout, and
// the ids of the whole conversation, of its last turn and of the close of a reply.

#include <cstdio>
#include <vector>

#include "ullm/chat/old_layout.h"
#include "ullm/formats/json/json.h"
#include "ullm/formats/load.h"

namespace ullm {
namespace {

Json::Array ToJson(const std::vector<Token>& tokens) { return {tokens.begin(), tokens.end()}; }

Json AnswerText(const Tokenizer& tokenizer, const std::string& text) {
  const std::vector<Token> tokens = tokenizer.Encode(text);
  const std::string decoded = tokenizer.Decode(tokens, /*starts_text=*/true);
  return Json::Object{{"ids", ToJson(tokens)}, {"text", decoded}};
}

Json AnswerChat(Vocabulary vocabulary, const Json& question) {
  vocabulary.chat_template = question.FindString("template").value_or(vocabulary.chat_template);
  const auto layout = DetectLayout(vocabulary.chat_template);
  if (!layout) return Json::Object{{"layout", {}}};

  std::vector<Message> messages;
  for (const Json& message : *question["messages"].array()) {
    messages.push_back({*message["role"].string(), *message["content"].string()});
  }
  const Tokenizer tokenizer(vocabulary);
  const ChatLayout chat(tokenizer, *layout, question.FindInteger("time").value_or(0));
  return Json::Object{{"layout", NameOf(*layout)},
                      {"ids", ToJson(chat.Render(messages))},
                      {"close", ToJson(chat.CloseReply())},
                      {"last_turn", ToJson(chat.NextTurn(messages.back().content))}};
}

}  // namespace
}  // namespace ullm

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const ullm::Vocabulary vocabulary = ullm::LoadVocabulary(argv[1]);
  const ullm::Tokenizer tokenizer(vocabulary);
  const ullm::Json questions = ullm::ReadJsonFile("/dev/stdin");
  ullm::Json::Array answers;
  for (const ullm::Json& question : *questions.array()) {
    answers.push_back(question.string() != nullptr ? ullm::AnswerText(tokenizer, *question.string())
                                                   : ullm::AnswerChat(vocabulary, question));
  }
  return std::puts(ullm::Json(answers).Dump().c_str()) < 0 ? 1 : 0;
}
