// The chat page. It needs no scripts: each button posts a form, which is redirected to a page that
// arrives as the reply is written.

#include <algorithm>
#include <list>

#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/request.h"

namespace ullm::server {
namespace {

constexpr size_t kRecentChats = 32;    // Kept in memory with their drafts and notes.
constexpr size_t kMaxOpenChats = 256;  // With those that could not be saved.
constexpr size_t kListedChats = 20;
constexpr size_t kTitleBytes = 70;
constexpr size_t kIdBytes = 32;
constexpr size_t kMaxChatBytes = size_t{1} << 19;
constexpr std::string_view kForgotten = "The server no longer has that conversation.";
constexpr std::string_view kCookie = "ullm_browser=";
constexpr char kAfterReply[] = R"(</div></div>
<style type="text/css">#stop, .bubble:empty { display: none; }</style>)";
constexpr std::string_view kLogEnd = "</div></div>\n";
constexpr std::string_view kPageEnd = "</div></body></html>\n";

// After Aqua and iChat. Old browsers skip the declarations that they do not know, so a flat colour
// precedes each gradient. They get a page that scrolls as a whole. The @supports block makes it a
// window of fixed height, whose reversed column keeps the end of a growing reply in view.
constexpr std::string_view kStyle = R"(
body { margin: 0; padding: 20px 10px; color: #000; background: #3b6fb6;
  font: 13px/1.45 "Lucida Grande", "Lucida Sans Unicode", Geneva, Verdana, sans-serif; }
#window { max-width: 680px; margin: 0 auto; background: #fff; border: 1px solid #555;
  border-radius: 6px 6px 0 0; box-shadow: 0 12px 32px rgba(0, 0, 0, .5); }
h1 { margin: 0; padding: 3px 76px; font-size: 13px; font-weight: normal; text-align: center;
  position: relative; overflow: hidden; white-space: nowrap; text-overflow: ellipsis;
  background: #d8d8d8; background: linear-gradient(#f2f2f2, #c4c4c4);
  border-bottom: 1px solid #777; border-radius: 5px 5px 0 0; text-shadow: 0 1px #f4f4f4; }
#log { padding: 6px 16px 12px; }
.user { text-align: right; margin-left: 15%; }
.assistant { margin-right: 15%; }
.who { margin: 8px 10px 2px; font-size: 10px; color: #666; }
.bubble { display: inline-block; max-width: 100%; box-sizing: border-box; padding: 5px 13px;
  text-align: left; word-wrap: break-word; border: 1px solid #a8a8a8;
  -webkit-border-radius: 14px; border-radius: 14px; box-shadow: 0 1px 2px rgba(0, 0, 0, .3);
  background: #e9e9e9; background: linear-gradient(#fdfdfd, #e2e2e2 12px, #f3f3f3); }
.user .bubble { border-color: #5f93cf;
  background: #b5d7fb; background: linear-gradient(#e2f0ff, #9cc8f8 12px, #c9e6ff); }
.note { margin: 8px 10px 0; font-size: 11px; color: #666; }
h2 { margin: 6px 0 2px; font-size: 1.1em; }
ul, ol { margin: 4px 0; padding-left: 26px; }
pre, code { font: 11px/1.45 Monaco, "DejaVu Sans Mono", monospace; }
pre { margin: 6px 0; padding: 5px 8px; overflow: auto; background: #fff; border: 1px solid #bbb; }
form { margin: 0; }
#stop { margin-top: 8px; }
#compose { padding: 10px 14px; border-top: 1px solid #999; background: #ececec; }
.row { margin-bottom: 7px; }
label { display: block; font-size: 11px; color: #333; }
textarea { width: 98%; font: inherit; }
@supports (aspect-ratio: 1) {
  body { box-sizing: border-box; height: 100vh; height: 100dvh;
    background: radial-gradient(ellipse at 25% 0, #79aee8, #3b6fb6 50%, #1f4690); }
  #window { position: relative; box-sizing: border-box; height: 100%; padding-bottom: 140px;
    display: flex; flex-direction: column; }
  #lights, #lights::before, #lights::after { content: ""; position: absolute; top: 0; left: 21px;
    width: 13px; height: 13px; border-radius: 50%; box-shadow: inset 0 1px 2px #000a, 0 1px #fff9;
    background: radial-gradient(circle at 50% 85%, #fff9, #fff0 60%) #e0443e; }
  #lights { top: 6px; left: 9px; }
  #lights::before { background-color: #eeae2c; }
  #lights::after { left: 42px; background-color: #62b53b; }
  #scroll { flex: 1; min-height: 0; overflow-y: auto; display: flex;
    flex-direction: column-reverse; }
  #log { margin-bottom: auto; }
  #last { display: none; }
  .bubble:empty::after { content: "\2026"; }
  #compose, #stop { position: absolute; inset: auto 0 0; box-sizing: border-box; height: 140px;
    padding: 10px 14px; border-top: 1px solid #999; display: flex; flex-direction: column;
    justify-content: flex-end; background: repeating-linear-gradient(#f1f1f1 0 2px, #eaeaea 0 4px); }
  .row { display: flex; gap: 8px; }
  label { flex: 0 0 52px; padding-top: 5px; text-align: right; }
  textarea { box-sizing: border-box; height: 56px; padding: 3px 6px; resize: none;
    border: 1px solid #aaa; border-top-color: #777; box-shadow: inset 0 1px 2px #0003; }
  #system { height: 25px; font-size: 11px; }
  textarea:focus, input:focus-visible { outline: 0; box-shadow: 0 0 2px 2px #6aa3e5; }
  .buttons { display: flex; flex-direction: row-reverse; gap: 10px; }
  .buttons input { width: 78px; height: 22px; padding: 0; font: inherit; line-height: 1;
    border: 1px solid #777; border-radius: 11px; box-shadow: 0 1px 1px #0004;
    background: linear-gradient(#fff, #f0f0f0 45%, #dedede 50%, #fff); }
  .buttons .default, .buttons input:active { border-color: #2f4d9b;
    background: linear-gradient(#d9e8fb, #92bdf0 45%, #5b9fe9 50%, #b9ecff); }
}
)";

// One conversation on the page.
struct Chat {
  std::string id = {};
  std::string path = {};  // Of its file, which begins with the id of the browser that started it.
  Transcript transcript = {};
  std::string draft = {};  // In the message box.
  std::string note = {};   // Under the last message: the speed, or what went wrong.
  bool is_saved = true;
  bool wants_reply = false;
  uint32_t revision = 0;  // Each form that is posted raises it, which stops a reply.

  std::vector<Message>& messages() { return transcript.messages; }
  bool has_turns() const { return CountTurns(transcript.messages) > 0; }
  bool EndsWith(std::string_view role) const {
    return has_turns() && transcript.messages.back().role == role;
  }
};

struct Html {
  std::string model_name;
  std::string token;  // That each form carries.
};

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
  size_t later = CountTurns(chat.transcript.messages);
  for (const Message& message : chat.transcript.messages) {
    if (message.role == kSystemRole) continue;
    const bool is_user = message.role == kUserRole;
    if (is_user && --later == 0) page += R"(<a name="last" id="last"></a>)";
    Markdown markdown;
    page += BubbleStart(is_user ? kUserRole : kAssistantRole);
    page += is_user ? Paragraphs(message.content) : markdown.Push(message.content);
    page.append(markdown.Finish()).append("</div></div>\n");
  }
  return page;
}

// A browser drops the newline that follows <textarea>, and so keeps one that begins the text.
std::string Composer(const Html& html, const Chat& chat) {
  const std::vector<Message>& messages = chat.transcript.messages;
  const bool has_system = !messages.empty() && messages[0].role == kSystemRole;
  const char* warning = "This conversation could not be saved, so it lasts until the server stops.";
  return Format(R"({}{}{}<div class="row"><label for="message">Message</label>
<textarea id="message" name="message" rows="3" cols="60" tabindex="1" autofocus>
{}</textarea></div>
<div class="row"><label for="system">System</label>
<textarea id="system" name="system" rows="1" cols="60" tabindex="5"
 placeholder="The default system prompt">
{}</textarea></div>
<div class="buttons">
<input type="submit" class="default" name="send" value="Send" tabindex="2" accesskey="s">
<input type="submit" name="retry" value="Retry" tabindex="3"{}>
<input type="submit" name="new" value="New" tabindex="4">
</div></form>
{})",
                Note(chat.note) + Note(chat.is_saved ? "" : warning), kLogEnd,
                FormStart("compose", html, chat), Escape(chat.draft),
                Escape(has_system ? messages[0].content : ""), chat.has_turns() ? "" : " disabled",
                kPageEnd);
}

std::string WholePage(const Html& html, const Chat& chat, const std::string& list = "") {
  return Turns(html, chat) + list + Composer(html, chat);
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

// The random id in the browser's cookie, or else a new one.
std::string BrowserOf(const HttpRequest& request) {
  const std::string_view cookies = Field(request.headers, "cookie");
  const size_t at = cookies.find(kCookie);
  const std::string id(at < cookies.size() ? cookies.substr(at + kCookie.size(), kIdBytes) : "");
  const bool is_id = id.size() == kIdBytes && id.find_first_not_of("0123456789abcdef") > kIdBytes;
  return is_id ? id : RandomId();
}

void Save(Chat& chat) {
  try {
    chat.is_saved = !chat.has_turns();
    if (!chat.has_turns()) return platform::Remove(chat.path);
    if (chat.path.empty()) Fail(Fault::kIo, "neither HOME nor XDG_STATE_HOME is set");
    CreateFolders(FolderOf(chat.path));
    SaveTranscript(chat.path, chat.transcript);
    chat.is_saved = true;
  } catch (const Error& error) {
    Log(Format("cannot save a conversation: {}", error.what()));
  }
}

// The conversations. Each is a transcript in the file BROWSER-CHAT.json.
class Chats {
 public:
  std::shared_ptr<Chat> Create(std::string_view browser) {
    const std::string id = RandomId();
    const std::string name = Format("{}-{}.json", browser, id);
    return Open({id, folder_.empty() ? "" : JoinPath(folder_, name)});
  }

  // The file is read each time, since another server or `ullm chat` may have added to it.
  std::shared_ptr<Chat> Find(std::string_view id) {
    const auto found =
        std::ranges::find_if(open_, [&](const auto& chat) { return MatchesSecret(id, chat->id); });
    if (found != open_.end()) {
      open_.splice(open_.end(), open_, found);
      Chat& chat = **found;
      if (IsIdle(*found) && Exists(chat.path)) chat.transcript = Load(chat.path);
      return *found;
    }
    if (id.empty() || !IsFolder(folder_)) return nullptr;
    for (const std::string& name : platform::ListFolder(folder_)) {
      const std::string path = JoinPath(folder_, name);
      if (MatchesSecret(id, IdIn(name))) return Open({std::string(id), path, Load(path)});
    }
    return nullptr;
  }

  // Links to a browser's conversations, the newest first, without the first `skipped`.
  std::string List(std::string_view browser, size_t skipped) const {
    std::vector<FolderEntry> files;
    if (IsFolder(folder_)) files = ListFolder(folder_);
    std::erase_if(files, [&](const FolderEntry& file) {
      return IdIn(file.name).empty() || !MatchesSecret(browser, file.name.substr(0, kIdBytes));
    });
    std::ranges::sort(files, std::greater(), [](auto& file) { return file.status.modified; });
    std::string list;
    for (size_t i = skipped; i < files.size() && i - skipped < kListedChats; ++i) {
      list += Format("<li><a href=\"/?chat={}#last\">{}</a>\n", Escape(IdIn(files[i].name)),
                     Escape(TitleOf(JoinPath(folder_, files[i].name))));
    }
    if (list.empty()) return "";
    const size_t next = skipped + kListedChats;
    return Format("<h2>Your conversations</h2><ul>\n{}</ul>{}\n", list,
                  next < files.size() ? Format("<a href=\"/?skip={}\">Older</a>", next) : "");
  }

 private:
  static std::string IdIn(const std::string& name) {
    const bool is_ours = name.size() == 2 * kIdBytes + 6 && name.ends_with(".json");
    return is_ours ? name.substr(kIdBytes + 1, kIdBytes) : "";
  }

  // It is all on disk, and no reply is being written to it.
  static bool IsIdle(const std::shared_ptr<Chat>& chat) {
    return chat->is_saved && chat.use_count() == 1;
  }

  // The visitor is not told the server's folders.
  static Transcript Load(const std::string& path) {
    try {
      return LoadTranscript(path);
    } catch (const Error&) {
      throw HttpError(Status::internal_server_error,
                      "the file of this conversation cannot be read");
    }
  }

  static std::string TitleOf(const std::string& path) {
    try {
      for (const Message& message : Load(path).messages) {
        if (message.role != kUserRole) continue;
        return Utf8Stream().Push(message.content.substr(0, kTitleBytes)) +
               (message.content.size() > kTitleBytes ? "..." : "");
      }
    } catch (const HttpError&) {
      // It is listed all the same, and following its link gives the error.
    }
    return "Untitled";
  }

  std::shared_ptr<Chat> Open(Chat chat) {
    const auto idle = std::ranges::find_if(open_, IsIdle);
    if (open_.size() >= kRecentChats && idle != open_.end()) open_.erase(idle);
    if (open_.size() >= kMaxOpenChats) {
      throw HttpError(Status::service_unavailable, "the server cannot save any more conversations");
    }
    return open_.emplace_back(std::make_shared<Chat>(std::move(chat)));
  }

  std::string folder_ = platform::StateFolder() ? *platform::StateFolder() + "/ullm/page" : "";
  std::list<std::shared_ptr<Chat>> open_;  // The least recently used first.
};

// Takes what the form's two boxes hold.
void Fill(Chat& chat, const Fields& form) {
  SetSystemPrompt(chat.messages(), std::string(Field(form, "system")));
  if (chat.messages().front().content.empty()) chat.messages().erase(chat.messages().begin());
  chat.draft = Field(form, "message");
}

void Send(Chat& chat) {
  size_t bytes = chat.draft.size();
  for (const Message& message : chat.messages()) bytes += sizeof(Message) + message.content.size();
  if (bytes > kMaxChatBytes) {
    chat.note = Format("A conversation holds at most {}.", FormatBytes(kMaxChatBytes));
  } else if (chat.draft.find_first_not_of(" \t\n") != std::string::npos) {
    chat.messages().push_back({kUserRole, std::exchange(chat.draft, "")});
    chat.wants_reply = true;
  }
}

void Retry(Chat& chat) {
  if (chat.EndsWith(kAssistantRole)) chat.messages().pop_back();
  chat.wants_reply = chat.EndsWith(kUserRole);
  if (chat.wants_reply) ++chat.messages().back().retries;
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
  PageResponder(Request wanted, std::shared_ptr<Connection> client, std::shared_ptr<Chat> chat,
                const Html& html)
      : Responder(std::move(wanted), std::move(client)),
        chat_(std::move(chat)),
        revision_(chat_->revision),
        html_(html) {
    request.sampling.seed = SeedOfTurn(request.sampling.seed, request.messages);
    chat_->note = "Stopped.";  // Unless it is replaced at the end.
  }

  bool IsAbandoned() const override { return Responder::IsAbandoned() || is_outdated(); }
  void OnWaiting() override { connection->Write("<!-- -->"); }

  void OnQueued() override {
    // Stop has to arrive before the text that it stops.
    const std::string start =
        Turns(html_, *chat_) + FormStart("stop", html_, *chat_) +
        R"(<div class="buttons"><input type="submit" name="stop" value="Stop"></div></form>)";
    connection->Begin(HtmlResponse(Status::ok, start + BubbleStart(kAssistantRole)));
  }

  void OnPass(const Delta& delta, const Generation& generation) override {
    if (is_outdated()) return;
    if (generation.done() && !IsAbandoned()) chat_->note = Describe(generation.outcome());
    const std::string html = markdown_.Push(delta.text);
    html.empty() ? OnWaiting() : connection->Write(html);
    if (delta.text.empty()) return;
    if (chat_->EndsWith(kUserRole)) chat_->messages().push_back({kAssistantRole, ""});
    chat_->messages().back().content += delta.text;
  }

  void Finish() override {
    if (!is_outdated()) Save(*chat_);
    connection->Write(markdown_.Finish() + kAfterReply + Composer(html_, *chat_));
    connection->End();
  }

  // A message that the model cannot take goes back into the box. Any other waits for Retry.
  void Fail(const HttpError& error) override {
    if (!is_outdated()) {
      chat_->note = Sentence(error.what());
      if (error.status == Status::bad_request && chat_->EndsWith(kUserRole) &&
          chat_->messages().back().retries == 0) {
        chat_->draft = std::move(chat_->messages().back().content);
        chat_->messages().pop_back();
      }
    }
    if (connection->has_begun()) return Finish();
    connection->Send(HtmlResponse(error.status, WholePage(html_, *chat_)));
  }

 private:
  bool is_outdated() const { return chat_->revision != revision_; }

  std::shared_ptr<Chat> chat_;
  uint32_t revision_;
  const Html& html_;
  Markdown markdown_;
};

class Page {
 public:
  explicit Page(const ServerOptions& options)
      : html_{options.model_name, RandomId()}, defaults_(options.defaults) {}

  std::unique_ptr<Responder> operator()(const HttpRequest& request,
                                        const std::shared_ptr<Connection>& connection) {
    RequireMethod(request, "GET, HEAD, POST");
    if (request.method != "POST") return Get(request, connection);
    connection->Send(Post(ParseForm(request.body), BrowserOf(request)));
    return nullptr;
  }

 private:
  HttpResponse Post(const Fields& form, const std::string& browser) {
    const std::string_view id = Field(form, "chat");
    std::shared_ptr<Chat> chat = chats_.Find(id);
    // Old browsers send no Origin, so only the token shows that the form is ours.
    if (!MatchesSecret(Field(form, "token"), html_.token)) {
      Chat shown = chat != nullptr ? *chat : Chat();
      if (!form.contains("stop")) Fill(shown, form);
      shown.note = "Nothing was sent: the form is from before a restart, or from another site.";
      return HtmlResponse(Status::forbidden, WholePage(html_, shown));
    }
    const bool is_lost = chat == nullptr && !id.empty() && !form.contains("new");
    if (chat != nullptr) ++chat->revision;
    if (chat != nullptr && form.contains("new")) Save(*chat);  // With what a reply had added.
    if (chat == nullptr || form.contains("new")) chat = chats_.Create(browser);

    chat->wants_reply = false;
    if (!form.contains("stop")) {
      Fill(*chat, form);
      chat->note = is_lost ? kForgotten : "";
      if (form.contains("retry")) {
        Retry(*chat);
      } else if (!is_lost && !form.contains("new")) {
        Send(*chat);
      }
    }
    Save(*chat);

    // After a redirect, reloading the page does not send the message again.
    HttpResponse response = HtmlResponse(Status::see_other, "");
    response.headers["Location"] = Format("/?chat={}#last", chat->id);
    response.headers["Set-Cookie"] = Format(
        "{}{}; Expires=Fri, 01-Jan-2038 00:00:00 GMT; HttpOnly; SameSite=Lax", kCookie, browser);
    return response;
  }

  std::unique_ptr<Responder> Get(const HttpRequest& request,
                                 const std::shared_ptr<Connection>& connection) {
    const Fields query = ParseForm(request.query);
    std::shared_ptr<Chat> chat = chats_.Find(Field(query, "chat"));
    if (chat == nullptr) {
      chat = std::make_shared<Chat>();
      if (query.contains("chat")) chat->note = kForgotten;
    }
    if (request.method == "GET" && std::exchange(chat->wants_reply, false) &&
        chat->EndsWith(kUserRole)) {
      Request wanted = defaults_;
      std::vector<Message>& messages = wanted.messages;
      if (chat->messages().front().role == kSystemRole) messages.clear();  // That of --system.
      messages.insert(messages.end(), chat->messages().begin(), chat->messages().end());
      return std::make_unique<PageResponder>(std::move(wanted), connection, chat, html_);
    }
    const size_t skipped = ParseNumber<size_t>(Field(query, "skip")).value_or(0);
    const std::string list = chat->has_turns() ? "" : chats_.List(BrowserOf(request), skipped);
    connection->Send(HtmlResponse(Status::ok, WholePage(html_, *chat, list)));
    return nullptr;
  }

  Html html_;
  Request defaults_;
  Chats chats_;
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

}  // namespace ullm::server
