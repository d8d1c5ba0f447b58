#include "ullm/formats/checks.h"

#include <algorithm>
#include <array>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

namespace ullm {
namespace {

size_t ValidCount(std::string_view name, int64_t count, int64_t limit) {
  if (count < 1 || count > limit) {
    FailCorrupt("its {} is {}, but must be from 1 to {}", name, count, limit);
  }
  return static_cast<size_t>(count);
}

float ValidConstant(std::string_view name, double value, double least, double greatest) {
  const bool in_range = value >= least && value <= greatest;  // Which NaN is not.
  if (!in_range) {
    FailCorrupt("its {} is {:g}, but must be from {:g} to {:g}", name, value, least, greatest);
  }
  return static_cast<float>(value);
}

void RequireDivisible(std::string_view whole_name, size_t whole, std::string_view part_name,
                      size_t part) {
  if (whole % part != 0) {
    FailCorrupt("its {}, {}, does not divide by its {}, {}", whole_name, whole, part_name, part);
  }
}

struct Signature {
  std::string_view start;
  std::string_view also;  // Must be in the first 512 bytes.
  std::string_view description;
};

constexpr std::string_view kWebPage =
    "an HTML page; download the file itself, not the page that shows it";
constexpr std::string_view kPyTorch =
    "a PyTorch file (a .pt, .pth or .bin pickle); get the model as safetensors or GGUF, or export "
    "it with llama2.c's export.py";

// The first match is reported.
constexpr std::array<Signature, 8> kSignatures = {{
    {"version ", "git-lfs", "a Git LFS pointer; run git lfs pull, or download the file itself"},
    {"<", "html", kWebPage},
    {"<", "HTML", kWebPage},
    {"PK\x03\x04", ".pkl", kPyTorch},
    {"\x80\x02\x8a\x0a", "", kPyTorch},
    {"PK\x03\x04", "", "a zip archive (as PyTorch .pt files are too); unpack it first"},
    {"\x1f\x8b\x08", "", "a gzip file; unpack it first with gunzip"},
    {"tjgg", "", "a GGML file, from before GGUF; download the model's GGUF"},
}};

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
size_t TrainedRows(const Checkpoint& checkpoint, TensorId id) {
  if (id.role != Role::kEmbedding && id.role != Role::kClassifier) {
    return checkpoint[id].rows;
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

Shape ValidShape(const ClaimedShape& claim) {
  Shape shape;
  shape.dim = ValidCount("width", claim.dim, kMaxWidth);
  shape.hidden = ValidCount("hidden width", claim.hidden, kMaxHidden);
  shape.layers = ValidCount("layer count", claim.layers, kMaxLayers);
  shape.heads = ValidCount("head count", claim.heads, kMaxHeads);
  shape.kv_heads = ValidCount("KV head count", claim.kv_heads.value_or(claim.heads), kMaxHeads);
  shape.vocab = ValidCount("vocabulary size", claim.vocab, kMaxPieces);
  shape.context = ValidCount("context length", claim.context, kMaxContext);

  if (!claim.head_size) RequireDivisible("width", shape.dim, "head count", shape.heads);
  RequireDivisible("head count", shape.heads, "KV head count", shape.kv_heads);
  const int64_t head_size = claim.head_size.value_or(claim.dim / claim.heads);
  shape.head_size = ValidCount("head size", head_size, kMaxHeadSize);
  if (shape.head_size % 2 != 0) {
    FailCorrupt("its head size, {}, is odd, but RoPE turns pairs", shape.head_size);
  }
  ValidCount("query width", claim.heads * head_size, kMaxWidth);
  return shape;
}

float ValidEpsilon(double epsilon) { return ValidConstant("RMSNorm epsilon", epsilon, 1e-30, 1); }
float ValidRopeBase(double base) { return ValidConstant("RoPE base", base, 1, 1e12); }
float ValidRopeFactor(double factor) { return ValidConstant("RoPE factor", factor, 1e-3, 1e6); }
float ValidScale(std::string_view name, double scale) {
  return ValidConstant(name, scale, 1e-6, 1e6);
}

size_t ValidLength(std::string_view name, int64_t length) {
  return length == 0 ? 0 : ValidCount(name, std::min(length, kMaxContext), kMaxContext);
}

void CheckConvolutions(const Shape& shape, int64_t taps) {
  if (taps != kConvTaps) RefuseUnsupported(Format("convolutions over {} tokens", taps));
  if (shape.query_width() != shape.dim) {
    RefuseUnsupported("convolutions beside a head size of its own");
  }
}

void FitVocabulary(size_t rows, Vocabulary& vocabulary) {
  std::vector<Piece>& pieces = vocabulary.pieces;
  for (size_t id = rows; id < pieces.size(); ++id) {
    if (pieces[id].kind == PieceKind::kNormal || pieces[id].kind == PieceKind::kByte) {
      Fail(Fault::kMalformed, Setting::kTokenizer,
           "the tokenizer has {} tokens, but the model has {}", pieces.size(), rows);
    }
  }
  if (pieces.size() > rows) pieces.resize(rows);
  const auto is_dropped = [&](Token token) { return std::cmp_greater_equal(token, rows); };
  if (is_dropped(vocabulary.bos)) vocabulary.add_bos = false;
  for (Token* token : {&vocabulary.bos, &vocabulary.eos, &vocabulary.unknown}) {
    if (is_dropped(*token)) *token = kNoToken;
  }
  std::ranges::replace_if(vocabulary.template_tokens, is_dropped, kNoToken);
  std::erase_if(vocabulary.other_ends, is_dropped);
}

void RefuseUnsupported(std::string_view feature) {
  Fail(Fault::kUnsupported,
       "it uses {}, which ullm cannot run; choose a model such as SmolLM2, Llama 3.2, Qwen 3 or "
       "Gemma 3",
       feature);
}

void RefuseSize(uint64_t expected, uint64_t found) {
  FailCorrupt("it is {}: expected {} bytes, found {}",
              found < expected ? "cut short" : "longer than its header says", expected, found);
}

void RefuseWrongFile(Bytes file) {
  if (file.empty()) FailCorrupt("it is empty (0 bytes)");
  constexpr size_t kHeadBytes = 512;
  constexpr std::string_view kBlanksAndBom = " \t\r\n\xef\xbb\xbf";
  std::string_view head = AsText(file).substr(0, kHeadBytes);
  const size_t text = head.find_first_not_of(kBlanksAndBom);
  if (text != std::string_view::npos && head[text] == '<') head.remove_prefix(text);
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start) && head.find(signature.also) != std::string_view::npos) {
      Fail(Fault::kMalformed, "it is {}", signature.description);
    }
  }
}

void RefuseUnfinished(const Checkpoint& checkpoint) {
  for (size_t i = 0; i < checkpoint.owners.size(); ++i) {
    const Bytes file = checkpoint.owners[i].bytes;
    if (!AnyProbeIsZero(file)) continue;
    for (const TensorId id : TensorsOf(checkpoint)) {
      const Matrix& matrix = checkpoint[id];
      const std::byte* end = file.data() + file.size();
      if (std::less()(matrix.data, file.data()) || !std::less()(matrix.data, end)) continue;
      if (BreaksOff(matrix, TrainedRows(checkpoint, id), {matrix.data, end})) {
        Fail(Fault::kMalformed,
             "{}: it is an unfinished download: it has its full size, but zeros in place of some "
             "of its weights; finish the download, or download it again",
             checkpoint.files[i]);
      }
    }
  }
}

json::Value ParseModelJson(Bytes file, const json::Options& options, const json::Take& take) {
  RefuseWrongFile(file);
  try {
    return json::Parse(file, options, take);
  } catch (const Error& error) {
    Fail(error.fault(), "{}; correct it or download it again", error.what());
  }
}

json::Value ReadSettingsFile(const std::string& path) {
  if (!Exists(path)) return {};
  const Blob file = LoadFile(path);
  return InFile(path, [&] { return ParseModelJson(file.bytes, {.allow_nan = true}); });
}

}  // namespace ullm
