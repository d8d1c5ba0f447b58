#ifndef ULLM_GENERATE_STOP_FILTER_H_
#define ULLM_GENERATE_STOP_FILTER_H_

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

  // Each returns the text that is now free to go.
  std::string Push(std::string_view text);
  std::string Finish();

  bool stopped() const { return stopped_; }

 private:
  bool MayBeginStop(std::string_view text) const;

  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_STOP_FILTER_H_
