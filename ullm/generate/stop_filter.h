#ifndef ULLM_GENERATE_STOP_FILTER_H_
#define ULLM_GENERATE_STOP_FILTER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ullm {

// A stop string that is empty, or is not UTF-8, is an Error.
void CheckStopTexts(const std::vector<std::string>& stops);

// Passes a stream of text on, up to the first stop string. Text that may turn out to begin one is
// held back until that is settled, so no part of a stop string ever gets out.
class StopFilter {
 public:
  explicit StopFilter(std::vector<std::string> stops);  // Checks them.

  // Each returns the text that is now free to go. `hidden` text can match, but is never returned.
  std::string Push(std::string_view text, bool hidden = false);
  std::string Finish() { return Release(held_.size()); }

  bool stopped() const { return match_.has_value(); }
  size_t match() const { return *match_; }           // Which of the strings stopped it.
  const std::string& rest() const { return rest_; }  // What came after that string.

 private:
  bool MayBeginStop(std::string_view text) const;
  std::string Release(size_t size);

  std::vector<std::string> stops_;
  std::string held_;
  std::vector<bool> hidden_;  // For each byte of `held_`.
  std::optional<size_t> match_;
  std::string rest_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_STOP_FILTER_H_
