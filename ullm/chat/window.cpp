#include "ullm/chat/window.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/generate/prompt.h"

namespace ullm {
namespace {

size_t SystemMessages(std::span<const Message> messages) {
  return !messages.empty() && messages.front().role == kSystemRole ? 1 : 0;
}

// Gives no tokens if a message has far more than `limit`, and does not encode it.
std::vector<Token> RenderWithin(const ChatLayout& layout, std::span<const Message> system,
                                std::span<const Message> turns, size_t limit) {
  std::vector<Message> messages;
  for (const auto part : {system, turns}) {
    for (const Message& message : part) {
      if (layout.tokenizer().FarExceeds(message.content, limit)) return {};
      messages.push_back(message);
    }
  }
  return layout.Render(messages);
}

}  // namespace

void ChatWindow::Check(std::span<const Message> messages, const Message& question) const {
  const auto system = messages.first(SystemMessages(messages));
  const size_t size = RenderWithin(*layout_, system, {&question, 1}, context_).size();
  if (size == 0 && question.content.empty() && system.empty()) {
    Fail(Fault::kArgument, "there is nothing to continue; give a message");
  }
  if (size == 0 || size > context_) {
    Fail(Fault::kContextFull, Setting::kContext,
         "the message has {} tokens with the system prompt, and the context holds {}",
         size == 0 ? Format("more than {}", context_) : Format("{}", size), context_);
  }
}

void ChatWindow::CheckAllFit() const {
  if (EarliestStart(context_) == first_) return;
  Fail(Fault::kContextFull, Setting::kContext,
       "the messages have more tokens than the context's {}", context_);
}

void ChatWindow::Update(std::span<const Message> messages) {
  const auto changed = std::ranges::mismatch(messages, messages_).in1;
  const auto same = static_cast<size_t>(changed - messages.begin());
  messages_.resize(same);
  messages_.insert(messages_.end(), changed, messages.end());
  const bool is_new = same < first_ || first_ >= messages_.size() || same == 0;
  if (is_new) first_ = SystemMessages(messages_);
}

void ChatWindow::AddReply(std::string text, std::span<const Token> tokens) {
  messages_.push_back({std::string(kAssistantRole), std::move(text)});
  std::vector<Message> turn(messages_.end() - 2, messages_.end());
  const std::vector<Token> encoded = layout_->Render(turn);
  turn.back().tokens.assign(tokens.begin(), tokens.end());
  if (layout_->Render(turn) != encoded) messages_.back() = std::move(turn.back());
}

// The old turns keep half of the room that the last leaves, so many turns pass before the next
// time.
size_t ChatWindow::MakeRoom(size_t room, Session& session) {
  const size_t most = context_ - std::min(room, context_);
  if (EarliestStart(most) == first_) return 0;
  const size_t forgotten = forgotten_turns();
  if (forgotten == 0) first_ = CachedStart(session.tokens());

  if (EarliestStart(most) != first_) {
    const bool is_cached = first_ >= EarliestStart(2 * context_);
    const size_t size_before = is_cached ? Render().size() : 0;
    const size_t least = Render(TurnStarts().back(), messages_.size()).size();
    first_ = EarliestStart(least + (most - std::min(most, least)) / 2);

    const std::vector<Token> after = Render();
    const auto held = session.tokens();
    const size_t kept = SharedPrefix(held, after);
    const size_t gap = size_before - std::min(size_before, after.size());
    if (gap > 0 && kept < after.size() && kept + gap < held.size() &&
        held[kept + gap] == after[kept]) {
      session.Discard(kept, gap);
    }
  }
  return forgotten_turns() - forgotten;
}

size_t ChatWindow::forgotten_turns() const {
  return static_cast<size_t>(
      std::ranges::count(std::span(messages_).first(first_), kUserRole, &Message::role));
}

std::vector<Token> ChatWindow::Render(size_t first, size_t end) const {
  const std::span all = messages_;
  return RenderWithin(*layout_, all.first(SystemMessages(all)), all.subspan(first, end - first),
                      2 * context_);
}

// Where the window could begin, from where it does on.
std::vector<size_t> ChatWindow::TurnStarts() const {
  std::vector<size_t> starts = {first_};
  for (size_t i = first_ + 1; i < messages_.size(); ++i) {
    if (messages_[i].role == kUserRole) starts.push_back(i);
  }
  return starts;
}

// The longest window within `budget` tokens, or else the last turn alone. The search gallops back
// from the end, so a long transcript is never encoded whole.
size_t ChatWindow::EarliestStart(size_t budget) const {
  const std::vector<size_t> starts = TurnStarts();
  const auto too_long = [&](size_t start) {
    const size_t size = Render(start, messages_.size()).size();
    return size == 0 || size > budget;
  };
  size_t fits = starts.size() - 1;
  for (size_t step = 4; fits > 0; step *= 2) {
    const size_t tried = fits - std::min(fits, step);
    if (too_long(starts[tried])) {
      return *std::partition_point(&starts[tried + 1], &starts[fits], too_long);
    }
    fits = tried;
  }
  return starts.front();
}

// Where the window of a saved session began, or `first_` if it is not of this conversation.
size_t ChatWindow::CachedStart(std::span<const Token> cached) const {
  const size_t earliest = EarliestStart(2 * context_);
  for (const size_t start : TurnStarts()) {
    if (start < earliest || start + 3 > messages_.size()) continue;
    const size_t question = Render(start, start + 1).size();
    if (SharedPrefix(Render(start, start + 3), cached) >= question) return start;
  }
  return first_;
}

}  // namespace ullm
