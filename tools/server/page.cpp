// The chat page. It needs no scripts: each button posts a form, which is redirected to a page that
// arrives as the reply is written.

#include <algorithm>
#include <list>

#include "tools/server/page_style.h"
#include "tools/server/server.h"
#include "ullm/base/format.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/transcript.h"

namespace ullm::server {
namespace {

constexpr size_t kMaxChats = 32;
constexpr size_t kMaxChatBytes = size_t{1} << 19;
constexpr std::string_view kForgotten = "The server no longer has that conversation.";
constexpr char kAfterReply[] = R"(</div></div>
<style type="text/css">#stop, .bubble:empty { display: none; }</style>)";
constexpr std::string_view kLogEnd = "</div></div>\n";
constexpr std::string_view kPageEnd = "</div></body></html>\n";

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
};

// For an element's content, or an attribute in double quotes.
std::string Escape(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
  std::string html;
  for (const char& letter : PrintableText(text)) {
    const size_t special = kSpecial.find(letter);
    html += special == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[special];
  }
  return html;
}

// With the style sheet this is over 2 kB, before which some old browsers draw nothing.
std::string PageStart(std::string_view title) {
  return Format(R"(<!DOCTYPE html>
<html lang="en"><head>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style type="text/css">{1}</style>
</head><body><div id="window">
<h1><span id="lights"></span>{0}</h1>
<div id="scroll"><div id="log">
)",
                Escape(title), kStyle);
}

std::string BubbleStart(std::string_view role) {
  return Format(R"(<div class="{}"><p class="who">{}</p><div class="bubble">)", role,
                role == kUserRole ? "You" : "Model");
}

std::string Note(std::string_view text) {
  return text.empty() ? "" : Format("<p class=\"note\">{}</p>\n", Escape(text));
}

std::string FormStart(std::string_view id, const Html& html, const Chat& chat) {
  return Format(R"(<form id="{}" method="post" action="/" accept-charset="utf-8">
<input type="hidden" name="token" value="{}"><input type="hidden" name="chat" value="{}">
)",
                id, html.token, chat.id);
}

// After a redirect, the browser scrolls to the anchor at the last question.
std::string Turns(const Html& html, const Chat& chat) {
  std::string page = PageStart(html.model_name);
  for (size_t i = 0; i < chat.messages.size(); ++i) {
    const Message& message = chat.messages[i];
    if (message.role == kUserRole && i + 2 >= chat.messages.size()) {
      page += R"(<a name="last" id="last"></a>)";
    }
    page.append(BubbleStart(message.role)).append(Paragraphs(message.content));
    page += "</div></div>\n";
  }
  return page;
}

// A browser drops the newline that follows <textarea>, and so keeps one that begins the text.
std::string Composer(const Html& html, const Chat& chat) {
  return Format(R"({}{}{}<div class="row"><label for="message">Message</label>
<textarea id="message" name="message" rows="3" cols="60" tabindex="1" autofocus>
{}</textarea></div>
<div class="row"><label for="system">System</label>
<textarea id="system" name="system" rows="1" cols="60" tabindex="5"
 placeholder="The model's own system prompt">
{}</textarea></div>
<div class="buttons">
<input type="submit" class="default" name="send" value="Send" tabindex="2" accesskey="s">
<input type="submit" name="retry" value="Retry" tabindex="3"{}>
<input type="submit" name="new" value="New" tabindex="4">
</div></form>
{})",
                Note(chat.note), kLogEnd, FormStart("compose", html, chat), Escape(chat.draft),
                Escape(chat.system), chat.messages.empty() ? " disabled" : "", kPageEnd);
}

std::string WholePage(const Html& html, const Chat& chat) {
  return Turns(html, chat) + Composer(html, chat);
}

// An error message with a capital and a full stop.
std::string Sentence(std::string_view message) {
  std::string sentence = std::string(message) + ".";
  if (sentence[0] >= 'a' && sentence[0] <= 'z') sentence[0] += 'A' - 'a';
  return sentence;
}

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
  chat.messages.push_back({std::string(kUserRole), std::string(text)});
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
class PageResponder : public Responder {
 public:
  PageResponder(Request request, std::shared_ptr<Connection> connection, std::shared_ptr<Chat> chat,
                const Html& html)
      : Responder(std::move(request), std::move(connection)),
        chat_(std::move(chat)),
        revision_(chat_->revision),
        html_(html) {
    chat_->note = "Stopped.";  // Unless it is replaced at the end.
  }

  bool IsAbandoned() const override { return Responder::IsAbandoned() || is_outdated(); }
  void OnWaiting() override { connection().Write("<!-- -->"); }

  void OnQueued() override {
    // Stop has to arrive before the text that it stops.
    const std::string start =
        Turns(html_, *chat_) + FormStart("stop", html_, *chat_) +
        R"(<div class="buttons"><input type="submit" name="stop" value="Stop"></div></form>)";
    connection().Begin(HtmlResponse(Status::kOk, start + BubbleStart(kAssistantRole)));
  }

  void OnPass(const Delta& delta, const Generation& /*generation*/) override {
    if (is_outdated()) return;
    if (delta.text.empty()) return OnWaiting();
    if (!EndsWith(*chat_, kAssistantRole))
      chat_->messages.push_back({std::string(kAssistantRole), ""});
    std::string& reply = chat_->messages.back().content;
    connection().Write(Paragraphs(delta.text, reply));
    reply += delta.text;
  }

  void Finish(const Outcome& outcome) override {
    if (!IsAbandoned()) chat_->note = Describe(outcome);
    End();
  }

  void Fail(const HttpError& error) override {
    if (!is_outdated()) {
      chat_->note = Sentence(error.what());
      if (EndsWith(*chat_, kUserRole)) {
        chat_->draft = std::move(chat_->messages.back().content);
        chat_->messages.pop_back();
      }
    }
    if (connection().has_begun()) return End();
    connection().Send(HtmlResponse(error.status, WholePage(html_, *chat_)));
  }

 private:
  void End() {
    connection().Write(kAfterReply + Composer(html_, *chat_));
    connection().End();
  }

  bool is_outdated() const { return chat_->revision != revision_; }

  std::shared_ptr<Chat> chat_;
  uint32_t revision_;
  const Html& html_;
};

class Page {
 public:
  explicit Page(const ServerOptions& options)
      : html_{options.model_name, RandomId()}, defaults_(options.defaults) {}

  std::unique_ptr<Responder> operator()(const HttpRequest& request,
                                        const std::shared_ptr<Connection>& connection) {
    RequireMethod(request, "GET, HEAD, POST");
    if (request.method != "POST") return Get(request, connection);
    connection->Send(Post(ParseForm(request.body)));
    return nullptr;
  }

 private:
  std::shared_ptr<Chat> Find(std::string_view id) {
    const auto found =
        std::ranges::find_if(chats_, [&](const auto& chat) { return MatchesSecret(id, chat->id); });
    if (found == chats_.end()) return nullptr;
    chats_.splice(chats_.end(), chats_, found);
    return chats_.back();
  }

  std::shared_ptr<Chat> Create() {
    if (chats_.size() == kMaxChats) chats_.pop_front();
    return chats_.emplace_back(std::make_shared<Chat>(Chat{.id = RandomId()}));
  }

  HttpResponse Post(const Fields& form) {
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

  std::unique_ptr<Responder> Get(const HttpRequest& request,
                                 const std::shared_ptr<Connection>& connection) {
    const Fields query = ParseForm(request.query);
    const std::shared_ptr<Chat> chat = Find(Field(query, "chat"));
    if (chat == nullptr) {
      const Chat blank = {.note = std::string(query.contains("chat") ? kForgotten : "")};
      connection->Send(HtmlResponse(Status::kOk, WholePage(html_, blank)));
      return nullptr;
    }
    if (request.method == "HEAD" || !std::exchange(chat->wants_reply, false)) {
      connection->Send(HtmlResponse(Status::kOk, WholePage(html_, *chat)));
      return nullptr;
    }
    Request wanted = defaults_;
    wanted.messages = chat->messages;
    if (!chat->system.empty()) SetSystemPrompt(wanted.messages, chat->system);
    return std::make_unique<PageResponder>(std::move(wanted), connection, chat, html_);
  }

  Html html_;
  Request defaults_;
  std::list<std::shared_ptr<Chat>> chats_;  // The least recently used first.
};

}  // namespace

Route PageRoute(const ServerOptions& options) { return Page(options); }

// It tells nothing of the server, since the visitor may have no right to know.
HttpResponse PageRefusal(const HttpError& error) {
  const std::string page =
      Format("{}{}<p class=\"note\"><a href=\"/\">Start a new conversation</a></p>{}{}",
             PageStart("ullm"), Note(Sentence(error.what())), kLogEnd, kPageEnd);
  return error.Response(HtmlResponse(error.status, page));
}

// Lynx and Safari 2 have no "white-space: pre-wrap".
std::string Paragraphs(std::string_view text, std::string_view before) {
  std::string html;
  char last = before.empty() ? 'x' : before.back();
  for (const char letter : Escape(text)) {
    if (letter == '\n') {
      html += "<br>\n";
    } else if (letter == '\t') {
      html += "&nbsp;&nbsp;&nbsp; ";
    } else if (letter == ' ' && (last == ' ' || last == '\n')) {
      html += "&nbsp;";
    } else {
      html += letter;
    }
    last = letter;
  }
  return html;
}

}  // namespace ullm::server
