#include "tools/console/progress.h"

#include <utility>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "ullm/base/format.h"

namespace ullm::cli {
namespace {

constexpr double kSecondsBetweenRedraws = 0.1;
constexpr double kSecondsBetweenLines = 5;
constexpr double kSecondsBeforeEstimate = 1;

std::string FormatDuration(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds) + 1;
  if (whole < 60) return Format("{} s", whole);
  if (whole < 3600) return Format("{} min {} s", whole / 60, whole % 60);
  return Format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)),
      on_terminal_(platform::IsTerminal(platform::kStandardError)),
      started_(platform::MonotonicSeconds()),
      next_due_(on_terminal_ ? started_ : started_ + kSecondsBetweenLines) {}

Progress::~Progress() { ClearTransient(); }

void Progress::Update(uint64_t done, uint64_t total, std::string_view detail) {
  const double now = platform::MonotonicSeconds();
  if (now < next_due_ || total == 0) return;
  next_due_ = now + (on_terminal_ ? kSecondsBetweenRedraws : kSecondsBetweenLines);

  const double share = static_cast<double>(done) / static_cast<double>(total);
  const double elapsed = now - started_;
  std::string line = label_ + (done == 0 ? "..." : Format(": {}%", static_cast<int>(share * 100)));
  if (done > 0 && done < total && elapsed >= kSecondsBeforeEstimate) {
    line += Format(", {} left", FormatDuration(elapsed / share - elapsed));
  }
  if (!detail.empty()) line += Format(", {}", detail);

  if (on_terminal_) {
    ShowTransient(line);
  } else {
    PrintStatus(line);
  }
}

}  // namespace ullm::cli
