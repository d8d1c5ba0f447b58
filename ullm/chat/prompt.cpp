// Fits a text or a conversation into the context.
#include <algorithm>
#include <deque>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/chat/template.h"

namespace ullm {
namespace {

// Dropping old turns before a reply is better than just after it has begun.
constexpr size_t kRoomForReply = 64;

[[noreturn]] void RefuseLong(std::string_view what, std::string_view with, size_t size,
                             size_t context) {
  Fail(Fault::kContextFull, Setting::kContext, "the {} has {} tokens{} and the context holds {}",
       what, size == 0 ? Format("more than {}", context) : Format("{}", size), with, context);
}

PromptTokens TextPrompt(const Tokenizer& tokenizer, const Request& request, size_t context) {
  if (tokenizer.FarExceeds(request.text, context)) RefuseLong("prompt", "", 0, context);
  std::vector<Token> tokens = EncodePrompt(tokenizer, request.text, request.special);
  if (tokens.size() > context) RefuseLong("prompt", "", tokens.size(), context);
  if (tokens.empty()) Fail(Fault::kArgument, "there is nothing to continue; give a prompt");
  const bool starts_text = tokens.back() == tokenizer.vocabulary().bos;
  return {std::move(tokens), {.starts_text = starts_text}};
}

// The part of a conversation that the model sees: the system prompt, the documents of earlier
// turns, and the turns from `first_` on. A turn is a user's message and all that follows it up to
// the next.
class Window {
 public:
  Window(const ChatTemplate& chat, std::span<const Message> messages, size_t context,
         TokenCounts& counts)
      : template_(chat), messages_(messages), context_(context), counts_(counts) {
    for (size_t i = 0; i < messages.size(); ++i) {
      if (messages[i].role == kUserRole) turns_.push_back({i});
    }
    if (turns_.empty()) turns_.push_back({messages.size() - 1});
  }

  // Makes the cuts that the conversation has come to. `reserve` is the room that a reply should
  // have.
  void Replay(size_t written, size_t reserve) {
    if (turns_.size() == 1) return;
    // A message's markup is measured once, so that old turns need not be rendered.
    std::vector<Message> probe = Preamble();
    probe.push_back({kUserRole, "a"});
    const size_t fixed = Render(probe).tokens.size();
    probe.insert(probe.end(), {{kAssistantRole, "a"}, probe.back()});
    const size_t markup = std::max(Render(probe).tokens.size(), fixed + 2) - fixed - 2;
    const size_t room = context_ - std::min(context_, fixed - std::min(fixed, markup));

    for (size_t i = 0; i < turns_.size(); ++i) {
      const bool is_last = i + 1 == turns_.size();
      Add(i, markup, is_last ? written : 0);
      // The last message cuts only if it must, so that most cuts are known while it is being typed.
      const size_t free = room - std::min(room, document_tokens_);
      if (turn_tokens_ + std::max(reserve, is_last ? 0 : free / 4) <= free) continue;
      while (first_ < i && turn_tokens_ > free / 4) DropTurn();
      while (!is_last && document_tokens_ > room) DropDocument();
    }
  }

  // Drops the oldest turn, or else the oldest document. False if only the last turn is left.
  bool Shrink() {
    if (first_ + 1 < turns_.size()) {
      DropTurn();
    } else if (!documents_.empty() && documents_.front() < first_) {
      DropDocument();
    } else {
      return false;
    }
    return true;
  }

  // Empty if a message is far too long.
  PromptTokens Render() const {
    std::vector<Message> kept = Preamble();
    std::string documents;
    for (const size_t turn : documents_) {
      if (turn >= first_) break;
      documents.append(DocumentOf(turn)).append(DocumentOf(turn).ends_with('\n') ? "" : "\n\n");
    }
    for (const Message& message : messages_.subspan(turns_[first_].begin)) {
      const std::string content = std::exchange(documents, {}) + message.content;
      // Templates expect the roles to take turns, so unanswered messages join the next.
      if (message.role == kUserRole && !kept.empty() && kept.back().role == kUserRole) {
        kept.back().content += "\n\n" + content;
      } else {
        kept.emplace_back(message).content = content;
      }
    }
    return Render(kept);
  }

  size_t forgotten_turns() const { return first_; }

 private:
  struct Turn {
    size_t begin;       // Its first message.
    size_t tokens = 0;  // Without its documents.
    size_t document_tokens = 0;
  };

  std::vector<Message> Preamble() const {
    const auto preamble = messages_.first(turns_.front().begin);
    return {preamble.begin(), preamble.end()};
  }

  std::string_view DocumentOf(size_t turn) const {
    const Message& message = messages_[turns_[turn].begin];
    return std::string_view{message.content}.substr(0, message.document_bytes);
  }

  PromptTokens Render(std::span<const Message> messages) const {
    const auto is_huge = [&](const Message& message) {
      return template_.tokenizer().FarExceeds(message.content, context_);
    };
    return std::ranges::any_of(messages, is_huge) ? PromptTokens()
                                                  : template_.Render(messages, context_);
  }

  size_t Count(std::string_view text) {
    const Tokenizer& tokenizer = template_.tokenizer();
    if (tokenizer.FarExceeds(text, context_)) return context_ + 1;
    if (counted_ < counts_.size() && counts_[counted_].first != text) counts_.resize(counted_);
    if (counted_ == counts_.size()) counts_.emplace_back(text, tokenizer.Encode(text).size());
    return counts_[counted_++].second;
  }

  void Add(size_t index, size_t markup, size_t written) {
    Turn& turn = turns_[index];
    const size_t end = index + 1 < turns_.size() ? turns_[index + 1].begin : messages_.size();
    const std::string_view document = DocumentOf(index);
    turn.tokens = written + markup * DivideUp(end - turn.begin, 2);
    for (size_t i = turn.begin; i < end; ++i) {
      const std::string_view content = messages_[i].content;
      turn.tokens += Count(content.substr(i == turn.begin ? document.size() : 0));
      for (const ToolCall& call : messages_[i].tool_calls) turn.tokens += Count(call.arguments);
    }
    turn_tokens_ += turn.tokens;
    if (document.empty()) return;
    document_tokens_ += turn.document_tokens = Count(document);
    documents_.push_back(index);
  }

  void DropTurn() { turn_tokens_ -= turns_[first_++].tokens; }

  void DropDocument() {
    while (first_ <= documents_.front()) DropTurn();
    document_tokens_ -= turns_[documents_.front()].document_tokens;
    documents_.pop_front();
  }

  const ChatTemplate& template_;
  std::span<const Message> messages_;
  size_t context_;
  TokenCounts& counts_;
  size_t counted_ = 0;
  std::vector<Turn> turns_;
  size_t first_ = 0;
  std::deque<size_t> documents_;  // The turns whose documents are kept.
  size_t turn_tokens_ = 0;
  size_t document_tokens_ = 0;
};

}  // namespace

std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text, bool special) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<Token> tokens = special ? tokenizer.EncodeSpecial(text) : tokenizer.Encode(text);
  const bool wants_bos = tokens.empty() || (vocabulary.add_bos && tokens.front() != vocabulary.bos);
  if (vocabulary.bos != kNoToken && wants_bos) tokens.insert(tokens.begin(), vocabulary.bos);
  return tokens;
}

PromptTokens Prompt(const Tokenizer& tokenizer, const Request& request, size_t context,
                    size_t written, TokenCounts* counts) {
  if (request.messages.empty()) return TextPrompt(tokenizer, request, context);
  const std::string& last = request.messages.back().role;
  if (request.continue_final_message && last != kAssistantRole) {
    Fail(Fault::kArgument,
         "there is no reply to continue; the last message must be the assistant's");
  }
  if (!request.continue_final_message && last != kUserRole && last != kToolRole) {
    Fail(Fault::kArgument,
         "there is no message to answer; the last must be the user's or a tool's");
  }
  // JSON is closed within the room that it has at its start.
  const size_t wanted = request.schema ? context / 2 : std::min(kRoomForReply, context / 8);
  const size_t reserve = std::min(wanted, request.stop.max_tokens);

  const ChatTemplate chat(tokenizer, request);
  if (request.tools) chat.CheckTools();
  chat.Check();
  TokenCounts none;
  Window window(chat, request.messages, context, counts != nullptr ? *counts : none);
  if (request.forgets) window.Replay(written, reserve);
  PromptTokens prompt = window.Render();
  const std::vector<Token>& tokens = prompt.tokens;
  const auto fits = [&] { return !tokens.empty() && tokens.size() + written + reserve <= context; };
  while (request.forgets && !fits() && window.Shrink()) prompt = window.Render();

  if (tokens.empty() && request.messages.size() == 1 && request.messages[0].content.empty()) {
    Fail(Fault::kArgument, "there is nothing to continue; give a message");
  }
  if (tokens.empty() || tokens.size() > context) {
    if (request.forgets) RefuseLong("message", " with the system prompt,", tokens.size(), context);
    RefuseLong("conversation", "", tokens.size(), context);
  }
  prompt.forgotten_turns = window.forgotten_turns();
  return prompt;
}

}  // namespace ullm
