#ifndef ULLM_GENERATE_TEXT_STREAM_H_
#define ULLM_GENERATE_TEXT_STREAM_H_

#include <optional>
#include <string>
#include <vector>

#include "ullm/base/utf8.h"
#include "ullm/generate/request.h"
#include "ullm/generate/stop_filter.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// How generated tokens are to be read. The defaults suit free text.
struct TextFormat {
  bool starts_text = false;                   // For the first token; see Tokenizer::Decode().
  std::vector<std::string> end_markers = {};  // These end the text, however they are tokenised.
  bool may_think = false;                     // The text may open with <think>...</think>.
  bool is_thinking = false;                   // The prompt ends in <think>.
};

// Turns generated tokens into text for the callbacks: whole characters, up to the first stop
// string, with any thinking set apart. Its arguments must outlive it.
class TextStream {
 public:
  TextStream(const Tokenizer& tokenizer, const TextFormat& format, const Request& request);

  // Returns why the text has ended, if it has.
  std::optional<StopReason> Push(Token token);

  // Lets out what was held back, and returns the whole text.
  std::string Finish() &&;

 private:
  enum class Phase : uint8_t { kOpening, kThinking, kClosed, kAnswer };

  void Route(std::string text, bool hidden);
  void Think(const std::string& text) const;
  void Emit(const std::string& text);

  const Tokenizer& tokenizer_;
  const Request& request_;
  bool starts_text_;
  Phase phase_;
  Utf8Stream characters_;
  std::string opening_;  // What may yet be <think>.
  StopFilter thinking_;
  StopFilter stops_;  // The request's, and then the end markers.
  std::string text_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_TEXT_STREAM_H_
