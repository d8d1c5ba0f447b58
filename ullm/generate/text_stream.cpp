#include "ullm/generate/text_stream.h"

#include <algorithm>

#include "ullm/base/error.h"

namespace ullm {
namespace {

constexpr std::string_view kThinkingStart = "<think>";
constexpr std::string_view kThinkingEnd = "</think>";

std::string_view SkipNewlines(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
}

}  // namespace

void CheckStopTexts(const std::vector<std::string>& stops) {
  for (const std::string& stop : stops) {
    if (stop.empty() || !IsUtf8(stop)) {
      Fail(Fault::kArgument, "a stop string must be some UTF-8 text, not {}", Quote(stop));
    }
  }
}

void StopFilter::Add(const std::vector<std::string>& stops) {
  CheckStopTexts(stops);
  stops_.insert(stops_.end(), stops.begin(), stops.end());
}

std::string StopFilter::Push(std::string_view text, bool hidden) {
  if (stopped()) return {};
  held_ += text;
  hidden_.resize(held_.size(), hidden);

  size_t first = std::string::npos;
  for (size_t i = 0; i < stops_.size(); ++i) {
    if (const size_t at = held_.find(stops_[i]); at < first) {
      first = at;
      match_ = i;
    }
  }
  if (stopped()) {
    rest_ = held_.substr(first + stops_[*match_].size());
    held_.resize(first);
    return Finish();
  }

  size_t clear = 0;
  while (clear < held_.size() && !MayBeginStop(std::string_view{held_}.substr(clear))) ++clear;
  return Release(clear);
}

std::string StopFilter::Release(size_t size) {
  std::string shown;
  for (size_t i = 0; i < size; ++i) {
    if (!hidden_[i]) shown += held_[i];
  }
  held_.erase(0, size);
  hidden_.erase(hidden_.begin(), hidden_.begin() + static_cast<ptrdiff_t>(size));
  return shown;
}

bool StopFilter::MayBeginStop(std::string_view text) const {
  return std::ranges::any_of(stops_, [&](const std::string& s) { return s.starts_with(text); });
}

TextStream::TextStream(const Tokenizer& tokenizer, const TextFormat& format, const StopRules& stop,
                       std::optional<CallReader> calls)
    : tokenizer_(tokenizer),
      starts_text_(format.starts_text),
      stop_texts_(stop.texts.size()),
      phase_(format.is_thinking ? Phase::kThinking
             : format.may_think ? Phase::kOpening
                                : Phase::kAnswer),
      thinking_({std::string(kThinkingEnd)}),
      calls_(std::move(calls)),
      stops_(stop.texts) {
  if (!stop.ignore_ends) stops_.Add(format.end_markers);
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
  return stops_.match() < stop_texts_ ? StopReason::kStopText : StopReason::kEndToken;
}

void TextStream::Finish() {
  Route(characters_.Finish(), /*hidden=*/false);
  delta_.thinking += thinking_.Finish();
  Emit(opening_, /*hidden=*/false);
  if (calls_) delta_.text += stops_.Push(calls_->Finish());
  delta_.text += stops_.Finish();
}

void TextStream::Emit(std::string_view text, bool hidden) {
  if (calls_ && (!hidden || calls_->Takes(text))) {
    delta_.text += stops_.Push(calls_->Push(text, delta_.calls));
  }
  if (!calls_ || hidden) delta_.text += stops_.Push(text, hidden);
}

// Each phase hands what it does not use to the next.
void TextStream::Route(std::string text, bool hidden) {
  if (phase_ == Phase::kOpening) {
    if (hidden && text != kThinkingStart) return Emit(text, hidden);
    opening_ += text;
    const std::string_view start = SkipNewlines(opening_);
    if (start.size() < kThinkingStart.size() && kThinkingStart.starts_with(start)) return;
    phase_ = start.starts_with(kThinkingStart) ? Phase::kThinking : Phase::kAnswer;
    text = phase_ == Phase::kThinking ? start.substr(kThinkingStart.size()) : opening_;
    opening_.clear();
  }
  if (phase_ == Phase::kThinking) {
    delta_.thinking += thinking_.Push(text, hidden);
    if (!thinking_.stopped()) return;
    phase_ = Phase::kClosed;
    text = thinking_.rest();
  }
  if (phase_ == Phase::kClosed) {
    text = SkipNewlines(text);
    if (text.empty()) return;
    phase_ = Phase::kAnswer;
  }
  Emit(text, hidden);
}

}  // namespace ullm
