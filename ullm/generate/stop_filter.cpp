#include "ullm/generate/stop_filter.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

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

}  // namespace ullm
