// Tools in the C API. A ullm_message has no `size` and cannot grow, so a call is a message of its
// own, and results answer the calls in order.

#include <deque>
#include <nlohmann/json.hpp>

#include "ullm/api/boundary.h"

namespace ullm::api {

Tools ReadTools(const ullm_generate_options& options) {
  NotNull(options.tool_call, "tool_call");
  const std::string_view text = options.tool_choice != nullptr ? options.tool_choice : "auto";
  const json::Value choice =
      IsName(text) ? json::Value(text)
                   : InFile("`tool_choice`", [&] { return json::Parse(AsBytes(text)); });
  return Tools::Read(InFile("`tools`", [&] { return json::Parse(AsBytes(options.tools)); }), choice,
                     (options.flags & ULLM_GENERATE_ONE_CALL) == 0);
}

void TellCall(const ToolCall& call, ullm_tool_callback callback, void* user_data) {
  const std::string whole =
      Format(R"({{"name": "{}", "arguments": {}}})", call.name, call.arguments);
  callback(call.name.c_str(), call.arguments.c_str(), whole.c_str(), user_data);
}

std::vector<Message> ReadMessages(std::span<const ullm_message> given) {
  std::vector<Message> messages;
  std::deque<ToolCall> unanswered;
  bool has_calls = false;
  for (const ullm_message& next : given) {
    Message message = {NotNull(next.role, "role"), NotNull(next.content, "content")};
    if (message.role == "tool_call") {
      const auto call =
          InFile("a 'tool_call'", [&] { return json::Parse(AsBytes(message.content)); });
      if (messages.empty() || messages.back().role != kAssistantRole) {
        messages.push_back({std::string(kAssistantRole), ""});
      }
      unanswered.push_back({MakeCallId(Format("{}", &next - given.data())),
                            std::string(json::FindString(call, "name").value_or("")),
                            json::Dump(json::Member(call, "arguments"))});
      messages.back().tool_calls.push_back(unanswered.back());
      has_calls = true;
      continue;
    }
    if (message.role == kToolRole) {
      if (unanswered.empty()) Fail(Fault::kArgument, "a 'tool' message answers no 'tool_call'");
      message.tool_call_id = unanswered.front().id;
      message.name = unanswered.front().name;
      unanswered.pop_front();
    }
    messages.push_back(std::move(message));
  }
  if (!has_calls) CheckTranscript(messages);
  return messages;
}

}  // namespace ullm::api
