#ifndef ULLM_CHAT_MESSAGE_H_
#define ULLM_CHAT_MESSAGE_H_

#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

inline constexpr std::string_view kSystemRole = "system";
inline constexpr std::string_view kUserRole = "user";
inline constexpr std::string_view kAssistantRole = "assistant";

struct Message {
  std::string role;
  std::string content;
  // A reply as it was generated, if encoding `content` would give other tokens. Keeping them saves
  // reading the reply again. They are ignored unless they spell `content`.
  std::vector<Token> tokens = {};
  std::string other_members = {};  // Of its object in a transcript, as JSON, to be saved again.

  bool operator==(const Message& other) const {
    return role == other.role && content == other.content;
  }
};

}  // namespace ullm

#endif  // ULLM_CHAT_MESSAGE_H_
