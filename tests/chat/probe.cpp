// usage: chat_probe < QUESTIONS
//
// Reads a JSON object with a "template", a "date", the "pieces" that are control tokens besides
// <s>,
// </s> and <unk>, and "requests". A request has OpenAI's "messages" and "tools", and "variables". A
// last message of the assistant's is continued. Each is answered with an "error", or with its
// "text", the "controls" among its tokens, the texts that are its "ends", and "thinking".

#include <cstdio>
#include <nlohmann/json.hpp>

#include "tests/support/small_vocabulary.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/chat/template.h"

namespace ullm {
namespace {

Message ReadMessage(const json::Value& given) {
  Message message = {.role = given.at("role"),
                     .content = given.at("content"),
                     .name = given.value("name", ""),
                     .reasoning_content = given.value("reasoning_content", ""),
                     .tool_call_id = given.value("tool_call_id", "")};
  for (const json::Value& call : json::FindArray(given, "tool_calls")) {
    const json::Value& function = call.at("function");
    message.tool_calls.push_back(
        {call.at("id"), function.at("name"), function.at("arguments").dump()});
  }
  return message;
}

json::Value Answer(const Tokenizer& tokenizer, Request request, const json::Value& given) {
  for (const json::Value& message : given.at("messages")) {
    request.messages.push_back(ReadMessage(message));
  }
  const auto share = [&](const char* key) {
    return std::make_shared<const json::Value>(given.at(key));
  };
  if (given.contains("tools")) request.tools.emplace().definitions = share("tools");
  if (given.contains("variables")) request.chat.variables = share("variables");
  try {
    const ChatTemplate chat(tokenizer, request);
    const PromptTokens prompt = chat.Render(request.messages);
    std::vector<std::string> controls;
    for (const Token token : prompt.tokens) {
      if (tokenizer.Decode(token, false).empty()) controls.push_back(tokenizer.Spell(token));
    }
    return {{"text", std::string(chat.RenderText(request.messages).view())},
            {"controls", controls},
            {"ends", prompt.format.end_markers},
            {"thinking", prompt.format.is_thinking}};
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

json::Value AnswerAll(const json::Value& question) {
  Vocabulary vocabulary = SmallSentencePiece();
  vocabulary.chat_template = question.at("template");
  for (const json::Value& piece : question.at("pieces")) {
    AddPiece(vocabulary, piece.get_ref<const std::string&>(), PieceKind::kControl);
  }
  const Tokenizer tokenizer(vocabulary);
  const Request base = {.continue_final_message = true, .date = question.at("date")};
  json::Value answers = json::Value::array();
  for (const json::Value& given : question.at("requests")) {
    answers.push_back(Answer(tokenizer, base, given));
  }
  return answers;
}

}  // namespace
}  // namespace ullm

int main() {
  const ullm::json::Value answers =
      ullm::AnswerAll(ullm::json::Parse(ullm::LoadFile("/dev/stdin").bytes));
  return std::puts(ullm::json::Dump(answers).c_str()) < 0 ? 1 : 0;
}
