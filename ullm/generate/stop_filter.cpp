#include "ullm/generate/stop_filter.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/text/utf8.h"

namespace ullm {

void CheckStopTexts(const std::vector<std::string>& stops) {
  for (const std::string& stop : stops) {
    if (stop.empty() || !IsUtf8(stop)) {
      Fail(Fault::kArgument, "a stop string must be some UTF-8 text, not {}", Quote(stop));
    }
  }
}

StopFilter::StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {
  CheckStopTexts(stops_);
}

std::string StopFilter::Push(std::string_view text) {
  if (stopped_) return {};
  held_ += text;

  size_t first = std::string::npos;
  for (const std::string& stop : stops_) first = std::min(first, held_.find(stop));
  if (first != std::string::npos) {
    stopped_ = true;
    held_.resize(first);
    return Finish();
  }

  const std::string_view held = held_;
  size_t clear = 0;
  while (clear < held_.size() && !MayBeginStop(held.substr(clear))) ++clear;
  std::string passed = held_.substr(0, clear);
  held_.erase(0, clear);
  return passed;
}

std::string StopFilter::Finish() { return std::exchange(held_, {}); }

bool StopFilter::MayBeginStop(std::string_view text) const {
  return std::ranges::any_of(stops_, [&](const std::string& s) { return s.starts_with(text); });
}

}  // namespace ullm
