// The bytes of every token, grouped by how they begin, so that a search can skip whole groups.

#ifndef ULLM_GENERATE_JSON_SCHEMA_TOKEN_TEXTS_H_
#define ULLM_GENERATE_JSON_SCHEMA_TOKEN_TEXTS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/tokenizer.h"

namespace ullm {

class TokenTexts {
 public:
  struct Group {
    std::string prefix;  // One byte, or two if the first is a space, as it is in most tokens.
    std::vector<Token> tokens;
  };

  TokenTexts(const Tokenizer& tokenizer, size_t count);

  std::string_view operator[](Token token) const {
    return {bytes_.data() + offsets_[token], offsets_[token + 1] - offsets_[token]};
  }

  // End tokens, and those with no text, are in no group.
  std::span<const Group> groups() const { return groups_; }
  std::span<const Token> ends() const { return ends_; }

 private:
  std::string bytes_;
  std::vector<uint32_t> offsets_ = {0};
  std::vector<Group> groups_;
  std::vector<Token> ends_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_TOKEN_TEXTS_H_
