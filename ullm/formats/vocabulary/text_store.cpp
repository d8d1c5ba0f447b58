#include "ullm/formats/vocabulary/text_store.h"

#include <algorithm>
#include <memory>

#include "ullm/base/error.h"
#include "ullm/base/pages.h"

namespace ullm {

std::string_view TextStore::Keep(std::string_view text) {
  return KeepUpTo(std::ranges::copy(text, MakeRoomFor(text)).out);
}

std::string_view TextStore::KeepMarkingSpaces(std::string_view text) {
  char* end = MakeRoomFor(text);
  for (const char c : text) {
    if (c == ' ') {
      end = std::ranges::copy(kSpaceMark, end).out;
    } else {
      *end++ = c;
    }
  }
  return KeepUpTo(end);
}

char* TextStore::MakeRoomFor(std::string_view text) {
  constexpr size_t kBlockBytes = size_t{256} << 10;
  static_assert(kBlockBytes >= kMaxMergeBytes * kSpaceMark.size());
  if (text.size() > kMaxMergeBytes) {
    Fail(Fault::kUnsupported, "the token {} is longer than the limit of {} bytes", Quote(text),
         kMaxPieceBytes);
  }
  if (free_.size() <= text.size() * kSpaceMark.size()) {
    const auto block = std::make_shared<Buffer<char>>(kBlockBytes);
    vocabulary_->owners.push_back(block);
    free_ = block->span();
  }
  return free_.data();
}

std::string_view TextStore::KeepUpTo(const char* end) {
  const std::string_view kept(free_.data(), static_cast<size_t>(end - free_.data()));
  free_ = free_.subspan(kept.size());
  return kept;
}

}  // namespace ullm
