// How each family of models expects a conversation to be written out.
#ifndef ULLM_CHAT_LAYOUT_TABLE_H_
#define ULLM_CHAT_LAYOUT_TABLE_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace ullm {

// What stands before and after a message. {bos} and {eos} are the vocabulary's.
struct TurnSpec {
  std::string_view open = {};
  std::string_view close = {};
};

enum class SystemPlace : uint8_t { kOwnTurn, kInFirstMessage, kInLastMessage };

// The white space that a template strips.
enum class Trim : uint8_t {
  kNone,
  kReplyStart,
  kReplyNewlines,  // At its start, and the system message's end.
  kReplies,
  kTurns,  // The user's and the assistant's.
  kAll,
};

struct LayoutSpec {
  std::string_view name;
  // A template is of this layout if it has all of `has` and none of `lacks`. See
  // ChatTemplate::Has().
  std::array<std::string_view, 4> has = {};
  std::array<std::string_view, 5> lacks = {};

  TurnSpec system = {};
  TurnSpec user = {};
  TurnSpec assistant = {};
  SystemPlace system_place = SystemPlace::kOwnTurn;
  Trim trim = Trim::kNone;
  TurnSpec reply_padding = {};  // Around a reply's text. The model writes the first part itself.

  std::string_view thinking = {};     // Opens a reply that is to begin with thinking.
  std::string_view no_thinking = {};  // Opens a reply, to keep the model from thinking.
  bool keeps_no_thinking = false;     // It stays in earlier replies too.
  bool needs_bos = false;             // When there is no template to say.
};

// A template is of the first row that it matches. A name stands for the last row that has it.
std::span<const LayoutSpec> AllLayouts();

}  // namespace ullm

#endif  // ULLM_CHAT_LAYOUT_TABLE_H_
