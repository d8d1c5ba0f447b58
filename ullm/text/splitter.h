// The regular expressions that byte-level BPE splits text with, written as scanners.
#ifndef ULLM_TEXT_SPLITTER_H_
#define ULLM_TEXT_SPLITTER_H_

#include <string_view>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Removes the first word from `text`, which must not be empty, and returns it.
std::string_view TakeWord(Splitter splitter, std::string_view& text);

}  // namespace ullm

#endif  // ULLM_TEXT_SPLITTER_H_
