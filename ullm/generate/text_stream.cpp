#include "ullm/generate/text_stream.h"

#include <algorithm>
#include <utility>

namespace ullm {
namespace {

constexpr std::string_view kThinkingStart = "<think>";
constexpr std::string_view kThinkingEnd = "</think>";

std::string_view SkipNewlines(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
}

std::vector<std::string> AllStops(const TextFormat& format, const Request& request) {
  if (request.schema != nullptr) return {};
  std::vector<std::string> stops = request.stop.texts;
  if (request.stop.ignore_ends) return stops;
  stops.insert(stops.end(), format.end_markers.begin(), format.end_markers.end());
  return stops;
}

}  // namespace

TextStream::TextStream(const Tokenizer& tokenizer, const TextFormat& format, const Request& request)
    : tokenizer_(tokenizer),
      request_(request),
      starts_text_(format.starts_text),
      phase_(format.is_thinking ? Phase::kThinking
             : format.may_think ? Phase::kOpening
                                : Phase::kAnswer),
      thinking_({std::string(kThinkingEnd)}),
      stops_(AllStops(format, request)) {
  if (request.schema != nullptr) phase_ = Phase::kAnswer;
}

std::optional<StopReason> TextStream::Push(Token token) {
  const std::string bytes = tokenizer_.Decode(token, starts_text_);
  starts_text_ = token == tokenizer_.vocabulary().bos;
  if (bytes.empty()) {
    Route(PrintableText(tokenizer_.Spell(token)), /*hidden=*/true);
  } else {
    Route(characters_.Push(bytes), /*hidden=*/false);
  }
  if (!stops_.stopped()) return std::nullopt;
  return stops_.match() < request_.stop.texts.size() ? StopReason::kStopText
                                                     : StopReason::kEndToken;
}

std::string TextStream::Finish() && {
  Route(characters_.Finish(), /*hidden=*/false);
  Think(thinking_.Finish());
  Emit(stops_.Push(opening_));
  Emit(stops_.Finish());
  return std::move(text_);
}

// Each phase hands what it does not use to the next.
void TextStream::Route(std::string text, bool hidden) {
  if (phase_ == Phase::kOpening) {
    if (hidden && text != kThinkingStart) return Emit(stops_.Push(text, hidden));
    opening_ += text;
    const std::string_view start = SkipNewlines(opening_);
    if (start.size() < kThinkingStart.size() && kThinkingStart.starts_with(start)) return;
    phase_ = start.starts_with(kThinkingStart) ? Phase::kThinking : Phase::kAnswer;
    text = phase_ == Phase::kThinking ? start.substr(kThinkingStart.size()) : opening_;
    opening_.clear();
  }
  if (phase_ == Phase::kThinking) {
    Think(thinking_.Push(text, hidden));
    if (!thinking_.stopped()) return;
    phase_ = Phase::kClosed;
    text = thinking_.rest();
  }
  if (phase_ == Phase::kClosed) {
    text = SkipNewlines(text);
    if (text.empty()) return;
    phase_ = Phase::kAnswer;
  }
  Emit(stops_.Push(text, hidden));
}

void TextStream::Think(const std::string& text) const {
  if (!text.empty() && request_.callbacks.on_thinking) request_.callbacks.on_thinking(text);
}

void TextStream::Emit(const std::string& text) {
  text_ += text;
  if (!text.empty() && request_.callbacks.on_text) request_.callbacks.on_text(text);
}

}  // namespace ullm
