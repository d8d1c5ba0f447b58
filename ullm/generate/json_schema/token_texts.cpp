#include "ullm/generate/json_schema/token_texts.h"

#include <utility>

namespace ullm {

TokenTexts::TokenTexts(const Tokenizer& tokenizer, size_t count) {
  constexpr size_t kBytes = 256;
  groups_.resize(2 * kBytes);
  offsets_.reserve(count + 1);
  for (Token token = 0; std::cmp_less(token, count); ++token) {
    if (tokenizer.IsEnd(token)) {
      ends_.push_back(token);
    } else if (const std::string text = tokenizer.Decode(token, false); !text.empty()) {
      const size_t spaces = text.size() > 1 && text[0] == ' ' ? 1 : 0;
      Group& group = groups_[spaces * kBytes + static_cast<uint8_t>(text[spaces])];
      if (group.tokens.empty()) group.prefix = text.substr(0, spaces + 1);
      group.tokens.push_back(token);
      bytes_ += text;
    }
    offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
  std::erase_if(groups_, [](const Group& group) { return group.tokens.empty(); });
}

}  // namespace ullm
