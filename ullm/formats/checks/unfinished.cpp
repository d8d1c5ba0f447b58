#include "ullm/formats/checks/unfinished.h"

#include <algorithm>
#include <functional>

#include "ullm/formats/tensors.h"

namespace ullm {
namespace {

constexpr size_t kProbeBytes = 32;
constexpr size_t kFileProbes = 8;

bool IsZero(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

// Whether `data` begins as trained weights do: with few words that are zero.
bool BeginsDense(Bytes data) {
  size_t zeros = 0;
  for (size_t i = 0; i < kProbeBytes; i += 4) zeros += IsZero(data.subspan(i, 4)) ? 1U : 0U;
  return zeros <= 2;
}

bool AnyProbeIsZero(Bytes file) {
  const size_t step = file.size() / kFileProbes;
  for (size_t i = 0; i < kFileProbes && step >= kProbeBytes; ++i) {
    if (IsZero(file.first(file.size() - i * step).last(kProbeBytes))) return true;
  }
  return false;
}

// The rows of spare and special tokens, which follow the last ordinary one, may be zero.
size_t TrainedRows(const Checkpoint& checkpoint, Slot slot) {
  if (slot.role != Role::kEmbedding && slot.role != Role::kClassifier) {
    return WeightsOf(checkpoint, slot).rows;
  }
  const std::vector<Piece>& pieces = checkpoint.vocabulary.pieces;
  size_t rows = pieces.size();
  while (rows > 0 && pieces[rows - 1].kind != PieceKind::kNormal) --rows;
  return rows;
}

// A sound model may have whole tensors of zeros, as after a merge, or rows of them as padding.
// `rest` is the file from the start of `matrix` on.
bool BreaksOff(const Matrix& matrix, size_t trained_rows, Bytes rest) {
  const size_t row_bytes = RowBytes(matrix);
  const Bytes trained = rest.first(trained_rows * row_bytes);
  const Bytes after = rest.subspan(matrix.rows * row_bytes);
  if (trained.size() < 2 * kProbeBytes || !IsZero(trained.last(kProbeBytes)) ||
      !IsZero(after.first(std::min(after.size(), 2 * kProbeBytes)))) {
    return false;
  }
  // An embedding's first row is often that of a padding token.
  return BeginsDense(trained) ||
         (trained.size() >= row_bytes + kProbeBytes && BeginsDense(trained.subspan(row_bytes)));
}

}  // namespace

void RefuseUnfinished(const Checkpoint& checkpoint) {
  for (size_t i = 0; i < checkpoint.owners.size(); ++i) {
    const Bytes file = checkpoint.owners[i].bytes;
    if (!AnyProbeIsZero(file)) continue;
    for (const Slot slot : SlotsOf(checkpoint)) {
      const Matrix& matrix = WeightsOf(checkpoint, slot);
      const std::byte* end = file.data() + file.size();
      if (std::less()(matrix.data, file.data()) || !std::less()(matrix.data, end)) continue;
      if (BreaksOff(matrix, TrainedRows(checkpoint, slot), {matrix.data, end})) {
        Fail(Fault::kMalformed,
             "{}: it is an unfinished download: it has its full size, but zeros in place of some "
             "of its weights; finish the download, or download it again",
             checkpoint.files[i]);
      }
    }
  }
}

void RefuseFile(const std::string& path, Bytes file, const Error& error) {
  constexpr size_t kTailBytes = 4096;
  const bool unfinished = error.fault() == Fault::kMalformed && file.size() > kTailBytes &&
                          IsZero(file.last(kTailBytes));
  Fail(error.fault(), error.setting(), "{}: {}{}", path,
       unfinished ? "it ends in zeros, as an unfinished download does, and " : "", error.what());
}

}  // namespace ullm
