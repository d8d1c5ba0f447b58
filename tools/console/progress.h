#ifndef TOOLS_CONSOLE_PROGRESS_H_
#define TOOLS_CONSOLE_PROGRESS_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ullm::cli {

// "Converting: 42%, 1 min 10 s left" on standard error. On a terminal it is one line, redrawn, and
// gone when the work is. Anywhere else it is a plain line now and then, so short jobs say nothing.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough to call often. `detail` goes at the end of the line.
  void Update(uint64_t done, uint64_t total, std::string_view detail = {});

 private:
  std::string label_;
  bool on_terminal_;
  double started_;
  double next_due_;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_PROGRESS_H_
