#include "tests/server/fuzz_targets.h"

#include <nlohmann/json.hpp>
#include <random>

#include "tests/fuzz/exercise.h"
#include "tests/support/small_vocabulary.h"
#include "tools/server/server.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/generate/constraint.h"

namespace ullm::fuzz {
namespace {

// The first request in `bytes`, which arrive `step` at a time.
server::HttpRequest ParseInSteps(std::string_view bytes, size_t step) {
  server::RequestParser parser;
  std::string input;
  for (size_t at = 0; at < bytes.size(); at += step) {
    input += bytes.substr(at, step);
    if (auto request = parser.Parse(input)) return *std::move(request);
  }
  Fail(Fault::kMalformed, "the request is unfinished");
}

// Whatever is left once the page's own tags are taken out.
std::string WithoutTags(std::string html) {
  for (size_t at = 0; (at = html.find("<li value=\"", at)) != std::string::npos;) {
    html.erase(at, html.find_first_not_of("0123456789", at + 11) + 2 - at);
  }
  for (const char* name : {"br", "pre", "code", "em", "strong", "h2", "ul", "ol", "li"}) {
    for (const std::string& tag : {Format("<{}>", name), Format("</{}>", name)}) {
      for (size_t at = 0; (at = html.find(tag, at)) != std::string::npos;) {
        html.erase(at, tag.size());
      }
    }
  }
  return html;
}

void UseForm(std::string_view text) {
  for (const auto& [name, value] : server::ParseForm(text)) {
    server::Markdown markdown;
    std::string whole = markdown.Push(value);
    whole += markdown.Finish();
    std::string trickled;
    Utf8Stream characters;
    for (const char& byte : value) trickled += markdown.Push(characters.Push({&byte, 1}));
    Require(trickled + markdown.Finish() == whole, "a reply is the same however it is split");

    const std::string html = WithoutTags(whole + server::Paragraphs(value));
    Require(IsUtf8(html) && html.find_first_of("<>\"") == std::string::npos, "text stays text");
  }
}

void UseRequest(const server::HttpRequest& request) {
  UseForm(request.query);
  UseForm(request.body);
  server::AccessRules().CheckSite(request);
  if (request.headers.contains("authorization")) server::AccessRules{.key = "k"}.CheckKey(request);
  if (!request.path.ends_with("/completions")) return;
  static const Vocabulary kVocabulary = SmallSentencePiece({"a"});
  static const Tokenizer kTokenizer(kVocabulary);
  const bool is_chat = request.path == "/v1/chat/completions";
  const Request wanted =
      server::ReadCompletionRequest(request.body, is_chat, {}, kTokenizer).request;
  Require(wanted.messages.empty() != is_chat, "a chat has messages");
}

}  // namespace

void UseHttpRequest(const std::string& path) {
  const Blob file = LoadFile(path);
  const std::string_view bytes = AsText(file.bytes);
  try {
    const server::HttpRequest request = ParseInSteps(bytes, bytes.size());
    const server::HttpRequest trickled = ParseInSteps(bytes, 3);
    Require(request.headers == trickled.headers && request.body == trickled.body,
            "a request is the same however it is split");
    UseRequest(request);
  } catch (const server::HttpError& error) {
    Fail(Fault::kMalformed, "{}", error.what());
  }
}

void UseJsonSchema(const std::string& path) {
  static const Vocabulary kVocabulary = SmallSentencePiece({"\",", "\"}", "[[", "],", "é", "10"});
  static const Tokenizer kTokenizer(kVocabulary);
  constexpr size_t kMostTokens = 48;

  const Blob file = LoadFile(path);
  const auto constraint = std::make_unique<Constraint>(JsonSchema::Parse(file.bytes).grammar(),
                                                       kTokenizer, kMostTokens);
  std::minstd_rand random(file.bytes.size());
  std::string text;
  for (size_t count = 0; count < kMostTokens && !constraint->Finished(); ++count) {
    const std::vector<Token> allowed = constraint->Allowed(kVocabulary.pieces.size());
    const Token token = allowed[random() % allowed.size()];
    Require(constraint->Allows(token), "a token that is listed is allowed");
    if (kTokenizer.IsEnd(token)) break;
    constraint->Accept(token);
    text += kTokenizer.Decode(token, false);
    const std::vector<Token> forced = constraint->Forced(4);
    Require(forced.size() <= 4, "there are no more guesses than were asked for");
  }
  Require(!constraint->Allows(kVocabulary.eos) || json::Value::accept(text),
          "a complete text is JSON");
}

}  // namespace ullm::fuzz
