#include "tools/server/page/page.h"

#include <algorithm>
#include <utility>

#include "tools/server/access.h"
#include "ullm/base/format.h"

namespace ullm::server {
namespace {

constexpr size_t kMaxChats = 32;
constexpr size_t kMaxChatBytes = size_t{1} << 19;

constexpr std::string_view kForgotten = "The server no longer has that conversation.";

HttpResponse HtmlResponse(Status status, std::string body) {
  return {status,
          "text/html; charset=utf-8",
          std::move(body),
          {{"Connection", "close"},
           {"Content-Security-Policy",
            "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
            "frame-ancestors 'none'"},
           {"X-Frame-Options", "DENY"}}};
}

bool EndsWith(const Chat& chat, std::string_view role) {
  return !chat.messages.empty() && chat.messages.back().role == role;
}

void Send(Chat& chat, std::string_view text) {
  if (text.find_first_not_of(" \t\n") == std::string_view::npos) return;
  size_t bytes = text.size();
  for (const Message& message : chat.messages) bytes += sizeof(Message) + message.content.size();
  if (bytes > kMaxChatBytes) {
    chat.note = Format("A conversation holds at most {}.", FormatBytes(kMaxChatBytes));
    chat.draft = text;
    return;
  }
  AppendMessage(chat.messages, kUserRole, std::string(text));
  chat.wants_reply = true;
}

void Retry(Chat& chat) {
  if (EndsWith(chat, kAssistantRole)) chat.messages.pop_back();
  chat.wants_reply = !chat.messages.empty();
}

std::string Describe(const Outcome& outcome) {
  const size_t tokens = outcome.tokens.size();
  const bool is_cut =
      outcome.reason == StopReason::kMaxTokens || outcome.reason == StopReason::kContextFull;
  return Format("{} token{}, {:.1f} tokens/s{}", tokens, tokens == 1 ? "" : "s",
                outcome.generation.rate(), is_cut ? ". The reply reached its length limit." : "");
}

// The chat gets each piece of the reply as the browser does, so that Stop keeps what was shown.
class ReplyJob : public Job {
 public:
  ReplyJob(Task task, std::shared_ptr<Connection> connection, std::shared_ptr<Chat> chat,
           const Html& html)
      : Job(std::move(task), std::move(connection)),
        chat_(std::move(chat)),
        revision_(chat_->revision),
        html_(html) {
    chat_->note = "Stopped.";  // Unless it is replaced at the end.
  }

  bool IsAbandoned() const override { return Job::IsAbandoned() || is_outdated(); }
  void OnWaiting() override { connection().Write("<!-- -->"); }
  void OnProgress(size_t /*done*/, size_t /*total*/) override { OnWaiting(); }
  void OnThinking(std::string_view /*text*/) override { OnWaiting(); }

  void OnQueued() override {
    has_begun_ = true;
    connection().Begin(HtmlResponse(Status::kOk, html_.BeforeReply(*chat_)));
  }

  void OnText(std::string_view text) override {
    if (is_outdated()) return;
    if (!EndsWith(*chat_, kAssistantRole)) AppendMessage(chat_->messages, kAssistantRole, "");
    std::string& reply = chat_->messages.back().content;
    connection().Write(Html::Paragraphs(text, reply));
    reply += text;
  }

  void Finish(const Outcome& outcome) override {
    if (!IsAbandoned()) chat_->note = Describe(outcome);
    connection().Write(html_.AfterReply(*chat_));
    connection().End();
  }

  void Fail(const HttpError& error) override {
    if (!is_outdated()) {
      chat_->note = Html::Sentence(error.what());
      if (EndsWith(*chat_, kUserRole)) {
        chat_->draft = std::move(chat_->messages.back().content);
        chat_->messages.pop_back();
      }
    }
    if (!has_begun_) return connection().Send(HtmlResponse(error.status, html_.Whole(*chat_)));
    connection().Write(html_.AfterReply(*chat_));
    connection().End();
  }

 private:
  bool is_outdated() const { return chat_->revision != revision_; }

  std::shared_ptr<Chat> chat_;
  uint32_t revision_;
  const Html& html_;
  bool has_begun_ = false;
};

}  // namespace

Page::Page(std::string model_name, Task defaults)
    : html_{std::move(model_name), RandomId()}, defaults_(std::move(defaults)) {
  defaults_.forgets = true;
}

HttpResponse Page::Refusal(const HttpError& error) {
  return error.Response(HtmlResponse(error.status, Html::Refusal(error.what())));
}

std::unique_ptr<Job> Page::Handle(const HttpRequest& request,
                                  const std::shared_ptr<Connection>& connection) {
  RequireMethod(request, "GET, HEAD, POST");
  if (request.method != "POST") return Get(request, connection);
  connection->Send(Post(ParseForm(request.body)));
  return nullptr;
}

std::shared_ptr<Chat> Page::Find(std::string_view id) {
  const auto found =
      std::ranges::find_if(chats_, [&](const auto& chat) { return MatchesSecret(id, chat->id); });
  if (found == chats_.end()) return nullptr;
  chats_.splice(chats_.end(), chats_, found);
  return chats_.back();
}

std::shared_ptr<Chat> Page::Create() {
  if (chats_.size() == kMaxChats) chats_.pop_front();
  return chats_.emplace_back(std::make_shared<Chat>(Chat{.id = RandomId()}));
}

HttpResponse Page::Post(const Fields& form) {
  // Old browsers send no Origin, so only the token shows that the form is ours.
  if (!MatchesSecret(Field(form, "token"), html_.token)) {
    throw HttpError(Status::kForbidden,
                    "this form is from another site, or from before the server was restarted");
  }
  const std::string_view id = Field(form, "chat");
  const std::string_view message = Field(form, "message");
  std::shared_ptr<Chat> chat = Find(id);
  const bool is_lost = chat == nullptr && !id.empty() && !form.contains("new");
  if (chat != nullptr) ++chat->revision;
  if (chat == nullptr || form.contains("new")) chat = Create();

  chat->wants_reply = false;
  if (!form.contains("stop")) {
    chat->system = Field(form, "system");
    chat->draft = message;
    chat->note = is_lost ? kForgotten : "";
  }
  if (form.contains("retry")) {
    Retry(*chat);
  } else if (!is_lost && !form.contains("stop") && !form.contains("new")) {
    chat->draft.clear();
    Send(*chat, message);
  }

  // After a redirect, reloading the page does not send the message again.
  HttpResponse response = HtmlResponse(Status::kSeeOther, "");
  response.headers["Location"] = Format("/?chat={}#last", chat->id);
  return response;
}

std::unique_ptr<Job> Page::Get(const HttpRequest& request,
                               const std::shared_ptr<Connection>& connection) {
  const Fields query = ParseForm(request.query);
  const std::shared_ptr<Chat> chat = Find(Field(query, "chat"));
  if (chat == nullptr) {
    const Chat blank = {.note = std::string(query.contains("chat") ? kForgotten : "")};
    connection->Send(HtmlResponse(Status::kOk, html_.Whole(blank)));
    return nullptr;
  }
  if (request.method == "HEAD" || !std::exchange(chat->wants_reply, false)) {
    connection->Send(HtmlResponse(Status::kOk, html_.Whole(*chat)));
    return nullptr;
  }
  Task task = defaults_;
  if (!chat->system.empty()) AppendMessage(task.messages, kSystemRole, chat->system);
  task.messages.insert(task.messages.end(), chat->messages.begin(), chat->messages.end());
  return std::make_unique<ReplyJob>(std::move(task), connection, chat, html_);
}

}  // namespace ullm::server
