#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

void CheckLimit(std::string_view what, size_t count, size_t limit) {
  if (count <= limit) [[likely]] {
    return;
  }
  Fail(Fault::kUnsupported, "its vocabulary has {} {}, and the limit is {}", count, what, limit);
}

void CheckId(std::string_view name, Token id, size_t count) {
  if (id == kNoToken || (id >= 0 && std::cmp_less(id, count))) return;
  Fail(Fault::kMalformed, "its {} token id is {}, but it has only {} tokens; download it again",
       name, id, count);
}

}  // namespace

void Validate(const Vocabulary& vocabulary) {
  const size_t count = vocabulary.pieces.size();
  if (count == 0) Fail(Fault::kMalformed, "its vocabulary is empty; download it again");
  CheckLimit("tokens", count, kMaxPieces);
  CheckLimit("merges", vocabulary.merges.size(), kMaxMerges);
  CheckLimit("bytes of chat template", vocabulary.chat_template.size(), kMaxTemplateBytes);
  for (const Piece& piece : vocabulary.pieces) {
    CheckLimit("bytes in one token", piece.text.size(), kMaxPieceBytes);
  }
  for (const std::string_view merge : vocabulary.merges) {
    CheckLimit("bytes in one merge", merge.size(), kMaxMergeBytes);
  }
  CheckId("BOS", vocabulary.bos, count);
  CheckId("EOS", vocabulary.eos, count);
  CheckId("unknown", vocabulary.unknown, count);
  for (const Token end : vocabulary.other_ends) CheckId("end-of-turn", end, count);
}

}  // namespace ullm
