#ifndef ULLM_FORMATS_VOCABULARY_TEXT_STORE_H_
#define ULLM_FORMATS_VOCABULARY_TEXT_STORE_H_

#include <span>
#include <string_view>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Holds the text of pieces that cannot be viewed in their file, end to end, in blocks that the
// vocabulary owns. Text that is longer than a merge may be is an Error.
class TextStore {
 public:
  explicit TextStore(Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  std::string_view Keep(std::string_view text);
  std::string_view KeepMarkingSpaces(std::string_view text);  // With U+2581 for each space.

 private:
  char* MakeRoomFor(std::string_view text);
  std::string_view KeepUpTo(const char* end);

  Vocabulary* vocabulary_;
  std::span<char> free_;
};

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_TEXT_STORE_H_
