// The checks that every format goes through: its numbers, before anything is allocated for them,
// and the signs of a wrong or unfinished download.
#ifndef ULLM_FORMATS_CHECKS_H_
#define ULLM_FORMATS_CHECKS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

// The limits, beside the figures of Llama 3.1 405B.
inline constexpr int64_t kMaxWidth = 1 << 16;     // 16,384
inline constexpr int64_t kMaxHidden = 1 << 18;    // 53,248
inline constexpr int64_t kMaxLayers = 1 << 10;    // 126
inline constexpr int64_t kMaxHeads = 1 << 10;     // 128
inline constexpr int64_t kMaxHeadSize = 1 << 10;  // 128
inline constexpr int64_t kMaxContext = 1 << 24;   // 131,072

// The value of a key that must be present.
template <class T>
T Required(std::optional<T> value, std::string_view key) {
  if (!value) FailCorrupt("the key {} is missing", Quote(key));
  return *value;
}

// What a file says that its shape is.
struct ClaimedShape {
  int64_t dim = 0;
  int64_t hidden = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  std::optional<int64_t> kv_heads;   // Unset: as many as `heads`.
  std::optional<int64_t> head_size;  // Unset: dim / heads.
  int64_t vocab = 0;
  int64_t context = 0;
};

Shape ValidShape(const ClaimedShape& claim);

// Each narrows a constant, if it lies where the forward pass stays finite.
float ValidEpsilon(double epsilon);
float ValidRopeBase(double base);
float ValidRopeFactor(double factor);
float ValidScale(std::string_view name, double scale);

// A window or a period, where 0 means none. One beyond kMaxContext is cut to that.
size_t ValidLength(std::string_view name, int64_t length);

// Refuses convolution layers that are not as LFM2's.
void CheckConvolutions(const Shape& shape, int64_t taps);

// Drops added tokens that have no row among the embedding's `rows`: fine-tunes often have one that
// the model never sees. An ordinary token without a row is an Error.
void FitVocabulary(size_t rows, Vocabulary& vocabulary);

// Refuses a sound model for using `feature`, such as one of these.
[[noreturn]] void RefuseUnsupported(std::string_view feature);
inline constexpr std::string_view kExperts = "a mixture of experts";
inline constexpr std::string_view kMambaLayers = "Mamba layers";
inline constexpr std::string_view kNonCausalAttention = "attention that is not causal";

// Refuses a file that has more `things` than the `limit`.
inline size_t RequireAtMost(std::string_view things, uint64_t count, uint64_t limit) {
  if (count <= limit) return static_cast<size_t>(count);
  Fail(Fault::kMalformed,
       "it has {} {}, over the limit of {}; download it again, or choose another model", count,
       things, limit);
}

// Refuses a file whose header promises `expected` bytes.
[[noreturn]] void RefuseSize(uint64_t expected, uint64_t found);

// If `file` is empty, a web page, a Git LFS pointer, an archive or the like, throws an Error that
// says so, and what to do about it.
void RefuseWrongFile(Bytes file);

// Refuses a model whose weights turn to zeros in the middle of a tensor and stay so past its end.
// In a sound file it reads a few pages. Errors name the file.
void RefuseUnfinished(const Checkpoint& checkpoint);

// As InFile, for `work` that parses `file`, with a word on unfinished downloads if it looks like
// one.
template <class Work>
auto InModelFile(const std::string& path, Bytes file, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    constexpr size_t kTailBytes = 4096;
    const bool unfinished =
        error.fault() == Fault::kMalformed && file.size() > kTailBytes &&
        AsText(file.last(kTailBytes)).find_first_not_of('\0') == std::string_view::npos;
    Fail(error.fault(), error.setting(), "{}: {}{}", path,
         unfinished ? "it ends in zeros, as an unfinished download does, and " : "", error.what());
  }
}

// json::Parse(), with errors that fit a downloaded file.
json::Value ParseModelJson(Bytes file, const json::Options& options, const json::Take& take = {});

// A model's JSON file, which may hold NaN. Null if it does not exist. Errors name the file.
json::Value ReadSettingsFile(const std::string& path);

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKS_H_
