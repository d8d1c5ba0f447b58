// The page's HTML.

#ifndef TOOLS_SERVER_PAGE_HTML_H_
#define TOOLS_SERVER_PAGE_HTML_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/chat/message.h"

namespace ullm::server {

// One conversation on the page.
struct Chat {
  std::string id = {};
  std::string system = {};             // If it is empty, the model's own is used.
  std::vector<Message> messages = {};  // The user's and the assistant's, in turn.
  std::string draft = {};              // In the message box.
  std::string note = {};               // Under the last message: the speed, or what went wrong.
  bool wants_reply = false;
  uint32_t revision = 0;  // Each form that is posted raises it, which stops a reply.
};

struct Html {
  std::string model_name;
  std::string token;  // That each form carries.

  std::string Whole(const Chat& chat) const;

  // A page whose reply is written between these two.
  std::string BeforeReply(const Chat& chat) const;
  std::string AfterReply(const Chat& chat) const;

  // Text with its lines and indentation, which follows the text `before`.
  static std::string Paragraphs(std::string_view text, std::string_view before = "");

  // An error message with a capital and a full stop, as plain text.
  static std::string Sentence(std::string_view message);

  // It tells nothing of the server, since the visitor may have no right to know.
  static std::string Refusal(std::string_view message);
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_PAGE_HTML_H_
