// usage: chat_probe < QUESTIONS
//
// Answers a JSON list of objects of "template", "messages", "think" and "time" with a list of the
// conversations as text, with <s> for BOS and </s> for EOS. An unknown template gives null.

#include <cstdio>
#include <nlohmann/json.hpp>

#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/chat/layout.h"
#include "ullm/chat/transcript.h"

namespace ullm {
namespace {

json::Value Answer(const json::Value& question) {
  Vocabulary vocabulary;
  vocabulary.pieces = {{"<s>", 0, PieceKind::kControl}, {"</s>", 0, PieceKind::kControl}};
  vocabulary.bos = 0;
  vocabulary.eos = 1;
  vocabulary.chat_template = question.at("template").get<std::string>();
  const Tokenizer tokenizer(vocabulary);
  const std::vector<Message> messages = ParseTranscript(AsBytes(json::Dump(question))).messages;
  try {
    const ChatLayout layout(tokenizer, {.think = question.at("think").get<bool>()},
                            question.at("time").get<uint64_t>());
    return {{"layout", layout.name()}, {"text", layout.RenderText(messages)}};
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace
}  // namespace ullm

int main() {
  ullm::json::Value answers = ullm::json::Value::array();
  for (const auto& question : ullm::json::ReadFile("/dev/stdin")) {
    answers.push_back(ullm::Answer(question));
  }
  return std::puts(ullm::json::Dump(answers).c_str()) < 0 ? 1 : 0;
}
