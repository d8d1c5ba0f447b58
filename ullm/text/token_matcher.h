#ifndef ULLM_TEXT_TOKEN_MATCHER_H_
#define ULLM_TEXT_TOKEN_MATCHER_H_

#include <bitset>
#include <functional>
#include <string_view>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

// A token, and the offsets of its spelling in a text.
struct Match {
  size_t begin;
  size_t end;
  Token token;
};

// Finds the tokens that are matched whole, before BPE.
class TokenMatcher {
 public:
  struct Entry {
    std::string_view text;
    Token token;
  };

  TokenMatcher() = default;
  explicit TokenMatcher(std::vector<Entry> entries);  // Their texts are distinct and not empty.

  void Insert(const Entry& entry);
  bool Contains(std::string_view text) const;

  // The first match at or after `from` that is `allowed`, and the longest of those that begin
  // there. If there is none, kNoToken at the end of the text.
  Match Find(std::string_view text, size_t from,
             const std::function<bool(const Match&)>& allowed) const;

 private:
  std::vector<Entry> entries_;  // Sorted by text.
  std::bitset<256> first_bytes_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_TOKEN_MATCHER_H_
