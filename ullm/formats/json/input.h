#ifndef ULLM_FORMATS_JSON_INPUT_H_
#define ULLM_FORMATS_JSON_INPUT_H_

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string_view>

#include "ullm/base/error.h"

namespace ullm {

// The longest string, and the longest stretch with neither a string nor a number in it.
inline constexpr size_t kMaxJsonStretch = size_t{2} << 20;

// Text for nlohmann/json's parser. The parser keeps all that it has read since the last string or
// number began, and spells it out several times over in an error, so it is given only a stretch.
class JsonInput {
 public:
  struct Iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    char operator*() const { return *input->at_; }
    Iterator& operator++() { return ++input->at_, *this; }
    bool operator==(const Iterator& /*end*/) const { return input->AtEnd(); }

    JsonInput* input;
  };

  explicit JsonInput(std::string_view text) : text_(text) { Extend(); }

  Iterator begin() { return {this}; }
  Iterator end() { return {this}; }

  // Call this after each key, string and number.
  void Extend() { stop_ = at_ + std::min(text_.size() - offset(), kMaxJsonStretch); }

  size_t offset() const { return static_cast<size_t>(at_ - text_.data()); }  // Of the next byte.

 private:
  bool AtEnd() const {
    if (at_ != stop_) return false;
    if (offset() == text_.size()) return true;
    Fail(Fault::kUnsupported, "its JSON has a string or a gap over the limit of {}, at offset {}",
         FormatBytes(kMaxJsonStretch), offset() - kMaxJsonStretch);
  }

  std::string_view text_;
  const char* at_ = text_.data();
  const char* stop_ = nullptr;
};

}  // namespace ullm

#endif  // ULLM_FORMATS_JSON_INPUT_H_
