#include "ullm/engine/conversation.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/chat/transcript.h"

namespace ullm {

Outcome Conversation::Say(std::string_view message, const Request& request) {
  Message question = {std::string(kUserRole), std::string(message)};
  engine_->window().Check(messages_, question);
  if (unanswered()) messages_.pop_back();
  messages_.push_back(std::move(question));
  return Answer(request);
}

Outcome Conversation::Retry(const Request& request) {
  if (turns() == 0) Fail(Fault::kArgument, "there is no message to answer again");
  engine_->window().Check(messages_, messages_[messages_.size() - (unanswered() ? 1 : 2)]);
  if (!unanswered()) messages_.pop_back();
  return Answer(request);
}

void Conversation::Undo() {
  if (turns() == 0) Fail(Fault::kArgument, "there is no turn to take back");
  messages_.resize(messages_.size() - (unanswered() ? 1 : 2));
}

void Conversation::SetSystem(std::string text) {
  if (!has_system()) messages_.insert(messages_.begin(), {std::string(kSystemRole), ""});
  messages_.front().content = std::move(text);
}

void Conversation::Load(std::vector<Message> messages) {
  CheckTranscript(messages);
  messages_ = std::move(messages);
}

const std::string& Conversation::system() const {
  return has_system() ? messages_.front().content : engine_->layout().default_system();
}

size_t Conversation::context_used() const {
  if (turns() == 0) return 0;
  const size_t size = Window().Render().size();
  const size_t context = engine_->session().context();
  return size == 0 ? context : std::min(size, context);
}

Outcome Conversation::Answer(const Request& request) {
  Outcome outcome = engine_->Reply(messages_, request);
  if (outcome.reason != StopReason::kCancelled || !outcome.tokens.empty()) {
    messages_.push_back(engine_->window().messages().back());
  }
  return outcome;
}

ChatWindow Conversation::Window() const {
  ChatWindow window = engine_->window();
  window.Update(messages_);
  return window;
}

}  // namespace ullm
