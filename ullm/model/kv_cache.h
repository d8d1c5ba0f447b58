// The KV cache: tokens, and every layer's keys and values for them.
#ifndef ULLM_MODEL_KV_CACHE_H_
#define ULLM_MODEL_KV_CACHE_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/pages.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

// One layer's keys and values, head by head, so that attention reads each head as one stream. Each
// token has a slot. The storage belongs to the caller.
class KvLayer {
 public:
  static uint64_t StorageBytes(const Shape& shape, KvType type, size_t slots);

  // A row is one slot in a portable form: for each head, its key and then its value. Each is
  // head_size little-endian floats, or under kQ8 a little-endian float step and head_size bytes.
  static size_t RowBytes(const Shape& shape, KvType type);

  KvLayer(const Shape& shape, KvType type, size_t slots, std::byte* storage);

  // A head from slot `first` on, which must be a multiple of kScorePadding.
  KvHead Head(size_t head, size_t first = 0) const;

  std::byte* storage() const { return storage_; }

  void ExportRow(size_t slot, std::byte* row) const;
  void ImportRow(size_t slot, const std::byte* row) const;

  // Copies `count` slots of `source`, which may be this layer if `to` is not after `from`.
  void Copy(const KvLayer& source, size_t from, size_t to, size_t count) const;

 private:
  const Shape* shape_;
  KvType type_;
  size_t slots_;
  std::byte* storage_;
};

// `scratch` has room for head_size bytes.
void StoreKeyAndValue(const Kernels& kernels, const KvHead& head, size_t slot, const float* key,
                      const float* value, std::byte* scratch);

size_t SharedPrefix(std::span<const Token> a, std::span<const Token> b);

// A token's position is its index, and its rows depend only on the tokens up to it. Pages are
// touched only as the context fills.
//
// A layer without a window keeps token i in slot i. The windowed layers keep only the tokens from
// window_start() on: the window, and a margin before it that lets a caller go back.
//
// A convolution layer has no keys or values. It needs its inputs for the two tokens before, and
// keeps those of the last two batches. They are never copied or saved: after a longer step back, a
// copy or an import, the transformer computes them again from the last few tokens.
class KvCache {
 public:
  static uint64_t Bytes(const Checkpoint& checkpoint, size_t context, KvType type);

  // `checkpoint` must outlive the cache.
  KvCache(const Checkpoint& checkpoint, size_t context, KvType type);

  std::span<const Token> tokens() const { return tokens_; }
  size_t size() const { return tokens_.size(); }
  size_t context() const { return context_; }
  KvType type() const { return type_; }
  const Checkpoint& checkpoint() const { return *checkpoint_; }

  // Throws if there is no room for `tokens`, or if one is not in the vocabulary.
  void CheckFits(std::span<const Token> tokens) const;

  // Adds at most a batch of tokens, whose keys and values the caller must then store.
  void Append(std::span<const Token> tokens);

  // How many of the first `count` tokens a text can go on from. It is fewer than `count` if the
  // windowed layers have dropped what that needs. They keep enough to go back at least a batch.
  size_t Reusable(size_t count) const;

  // Each leaves the Reusable() part of the first `count` tokens. `from` has the same model and
  // type.
  void Truncate(size_t count);
  void CopyPrefix(const KvCache& from, size_t count);

  // Truncates to where the cache agrees with `text`, and returns the tokens that it then lacks.
  std::span<const Token> Rewind(std::span<const Token> text);

  const KvLayer& layer(size_t layer) const { return layers_[layer]; }
  size_t SlotOf(size_t layer, size_t token) const;

  // A convolution layer's `dim` inputs for one of the last tokens.
  float* ConvolutionInputs(size_t layer, size_t token) const;

  // If the convolution layers lack the inputs that the next token needs, this takes back and
  // returns the tokens that must be run again to get them. Their keys and values stay in place.
  std::vector<Token> TakeBackForReplay();

  // For the prompt cache. A token's rows lie end to end: those of the layers without a window, and
  // then those of the windowed layers, if they have the token.
  size_t window_start() const { return window_start_; }
  size_t RowBytes(bool with_windows) const;
  std::vector<std::byte> ExportRows(size_t token) const;

  // Becomes the longest prefix of `tokens` that fits, and has the windowed rows that it needs.
  void Import(std::span<const Token> tokens, std::span<const ullm::Bytes> rows);

 private:
  bool IsWindowed(size_t layer) const { return checkpoint_->layers[layer].config.window != 0; }

  bool Convolves(size_t layer) const { return checkpoint_->layers[layer].config.convolution; }

  // Whether a text could go on after `size` tokens if the windowed layers began at `start`.
  bool CoversWindow(size_t start, size_t size) const {
    return start == 0 || start + window_ <= size + 1;
  }
  size_t StartToFit(size_t count) const;
  void Assign(std::span<const Token> tokens, size_t window_start);

  // Calls visit(layer) for each layer that has the token, in the order of its rows.
  template <class Visit>
  void ForEachRow(size_t token, const Visit& visit) const;

  const Checkpoint* checkpoint_;
  size_t context_;
  KvType type_;
  size_t window_;  // The widest, or 0.
  size_t window_slots_;
  size_t window_start_ = 0;
  size_t inputs_start_ = 0;  // The first token whose convolution inputs are kept.
  Buffer<std::byte> storage_;
  std::vector<KvLayer> layers_;
  std::vector<Token> tokens_;
};

inline constexpr std::string_view kCacheMagic = "ullm-kv\n";

// A hash of every weight, and of every setting that the forward pass reads. It does not depend on
// the byte order of the CPU or of the model's files. It reads the weights once, as a token does.
uint64_t Fingerprint(const Checkpoint& checkpoint);

// The prompt cache: a KvCache in a file. docs/chat.md has its format.
//
// A file that exists but is not a prompt cache is an Error for both Load and Save, and is never
// changed. Errors name the file. A new file is private, since it holds the user's text.
class CacheFile {
 public:
  // `fingerprint` is that of the caches' model.
  CacheFile(std::string path, uint64_t fingerprint)
      : path_(std::move(path)), fingerprint_(fingerprint) {}

  // Replaces the cache's tokens by the file's, as far as they fit. Given a prompt, it loads only
  // those that the prompt begins with. A missing file, or one of another model, KV type or format,
  // leaves the cache as it is, and a damaged one gives the tokens before the damage. Returns what
  // is wrong, if anything: "it is cut short".
  std::string Load(KvCache& cache, std::optional<std::span<const Token>> prompt = {});

  // Load, from a file's bytes. A fuzzer ignores the checksums and the fingerprint, to get past
  // them.
  std::string LoadBytes(Bytes bytes, KvCache& cache,
                        std::optional<std::span<const Token>> prompt = {},
                        bool verify_hashes = true);

  // Makes the file hold the cache's tokens and no others. It cuts the file where the two differ
  // and appends the rest, and reads the file first only if something else has changed it. Returns
  // the number of bytes written.
  uint64_t Save(const KvCache& cache);

 private:
  // The end of a record. A file can be cut there and continued.
  struct Boundary {
    uint64_t offset;
    uint64_t checksum;
    bool has_windows;
  };

  template <class Work>
  auto WithContents(const Work& work);
  std::string Parse(Bytes bytes, const KvCache& cache, bool verify_hashes,
                    std::vector<Bytes>& rows);
  template <class Write>
  void AppendRecords(const KvCache& cache, const Write& write);

  std::string path_;
  uint64_t fingerprint_;

  // The file as it was last read or written here.
  std::optional<platform::FileStatus> status_;
  KvType type_ = KvType::kF32;
  std::vector<Token> tokens_;
  std::vector<Boundary> boundaries_;  // Of the header and of each token. Empty: replace the file.
};

}  // namespace ullm

#endif  // ULLM_MODEL_KV_CACHE_H_
