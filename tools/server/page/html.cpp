#include "tools/server/page/html.h"

#include "tools/server/page/style.h"
#include "ullm/base/format.h"
#include "ullm/text/utf8.h"

namespace ullm::server {
namespace {

constexpr std::string_view kBubbleEnd = "</div></div>\n";
constexpr std::string_view kLogEnd = "</div></div>\n";
constexpr std::string_view kPageEnd = "</div></body></html>\n";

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
std::string Transcript(const Html& html, const Chat& chat) {
  std::string page = PageStart(html.model_name);
  for (size_t i = 0; i < chat.messages.size(); ++i) {
    const Message& message = chat.messages[i];
    if (message.role == kUserRole && i + 2 >= chat.messages.size()) {
      page += R"(<a name="last" id="last"></a>)";
    }
    page.append(BubbleStart(message.role)).append(Html::Paragraphs(message.content));
    page += kBubbleEnd;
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

}  // namespace

std::string Html::Whole(const Chat& chat) const {
  return Transcript(*this, chat) + Composer(*this, chat);
}

// Stop has to arrive before the text that it stops.
std::string Html::BeforeReply(const Chat& chat) const {
  return Transcript(*this, chat) + FormStart("stop", *this, chat) +
         "<div class=\"buttons\"><input type=\"submit\" name=\"stop\" "
         "value=\"Stop\"></div></form>\n" +
         BubbleStart(kAssistantRole);
}

std::string Html::AfterReply(const Chat& chat) const {
  return Format("{}<style type=\"text/css\">{}</style>\n{}", kBubbleEnd, kStyleAfterReply,
                Composer(*this, chat));
}

// Lynx and Safari 2 have no "white-space: pre-wrap".
std::string Html::Paragraphs(std::string_view text, std::string_view before) {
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

std::string Html::Sentence(std::string_view message) {
  std::string sentence = std::string(message) + ".";
  if (sentence[0] >= 'a' && sentence[0] <= 'z') sentence[0] += 'A' - 'a';
  return sentence;
}

std::string Html::Refusal(std::string_view message) {
  return Format("{}{}<p class=\"note\"><a href=\"/\">Start a new conversation</a></p>{}{}",
                PageStart("ullm"), Note(Sentence(message)), kLogEnd, kPageEnd);
}

}  // namespace ullm::server
