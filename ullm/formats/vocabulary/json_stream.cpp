#include "ullm/formats/vocabulary/json_stream.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "ullm/base/error.h"
#include "ullm/formats/json/input.h"
#include "ullm/formats/vocabulary/added_tokens.h"
#include "ullm/formats/vocabulary/refuse.h"

namespace ullm {
namespace {

constexpr json::Options kLimits;

// The public methods in lower case are nlohmann/json's SAX interface.
class Streamer {
 public:
  Streamer(std::string_view text, Vocabulary& vocabulary, TextStore& store)
      : text_(text), vocabulary_(vocabulary), store_(store) {}

  // The text, with the two large members left empty.
  std::string Run() && {
    json::Value::sax_parse(input_.begin(), input_.end(), this);
    KeepUpTo(text_.size());
    return std::move(rest_);
  }

  bool null() { return Scalar(); }
  bool boolean(bool /*value*/) { return Scalar(); }
  bool number_integer(int64_t /*value*/) { return Number(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return Number(); }
  bool binary(json::Value::binary_t& /*value*/) { return Scalar(); }

  bool number_unsigned(uint64_t id) {
    input_.Extend();
    if (member_ != Member::kVocab) return Scalar();
    // An id must be paid for in bytes of the file before room is made for it.
    if (id >= text_.size()) FailMember();
    Piece& piece = PieceAt(static_cast<int64_t>(id), vocabulary_);
    if (piece.kind != PieceKind::kUnused) Fail(Fault::kMalformed, "two tokens have the id {}", id);
    piece = {store_.Keep(key_)};
    return true;
  }

  bool string(const std::string& text) {
    input_.Extend();
    if (member_ != Member::kMerges) return Scalar();
    if (depth_ == kMemberDepth) return AddMerge(text);
    if (++halves_ > 2) FailMember();
    pair_.append(halves_ == 2 ? " " : "").append(text);
    return true;
  }

  bool key(const std::string& key) {
    input_.Extend();
    if (depth_ == 1) in_model_ = key == "model";
    key_ = key;
    return true;
  }

  bool start_object(size_t /*size*/) {
    if (member_ != Member::kNone) FailMember();
    return Enter("vocab", Member::kVocab);
  }

  bool start_array(size_t /*size*/) {
    if (member_ == Member::kVocab || (member_ == Member::kMerges && depth_ > kMemberDepth)) {
      FailMember();
    }
    // Only a unigram model lists its vocabulary, and the list may be too long for a tree.
    if (IsAt("vocab")) RefuseFeature("a 'Unigram' model");
    pair_.clear();
    halves_ = 0;
    return Enter("merges", Member::kMerges);
  }

  bool end_object() { return Leave(); }

  bool end_array() {
    if (member_ == Member::kMerges && depth_ > kMemberDepth) {
      if (halves_ != 2) FailMember();
      AddMerge(pair_);
    }
    return Leave();
  }

  bool parse_error(size_t offset, const std::string& /*token*/, const std::exception& /*error*/) {
    Fail(Fault::kMalformed, "it is cut short or is not JSON, at offset {}; download it again",
         offset);
  }

 private:
  enum class Member : uint8_t { kNone, kVocab, kMerges };
  static constexpr size_t kMemberDepth = 3;  // The file, the model, the member.

  bool IsAt(std::string_view key) const {
    return in_model_ && depth_ == kMemberDepth - 1 && key_ == key;
  }

  bool Enter(std::string_view key, Member member) {
    if (IsAt(key)) {
      member_ = member;
      KeepUpTo(input_.offset());
    }
    if (++depth_ > kLimits.max_depth) {
      Fail(Fault::kMalformed, "it is nested more than {} deep", kLimits.max_depth);
    }
    return true;
  }

  bool Leave() {
    if (depth_-- == kMemberDepth && member_ != Member::kNone) {
      member_ = Member::kNone;
      unkept_ = input_.offset() - 1;  // The closing bracket.
    }
    return true;
  }

  bool Number() {
    input_.Extend();
    return Scalar();
  }

  bool Scalar() const {
    if (member_ != Member::kNone) FailMember();
    CheckRoom(input_.offset());
    return true;
  }

  bool AddMerge(std::string_view merge) {
    if (vocabulary_.merges.size() == kMaxMerges) {
      Fail(Fault::kUnsupported, "it has more than {} merges", kMaxMerges);
    }
    vocabulary_.merges.push_back(store_.Keep(merge));
    return true;
  }

  void CheckRoom(size_t end) const {
    if (rest_.size() + (end - unkept_) > kLimits.max_bytes) {
      Fail(Fault::kUnsupported, "its settings take more than {}", FormatBytes(kLimits.max_bytes));
    }
  }

  void KeepUpTo(size_t end) {
    CheckRoom(end);
    rest_.append(text_, unkept_, end - unkept_);
  }

  [[noreturn]] void FailMember() const {
    Fail(Fault::kMalformed, "model.{} has a wrong entry before offset {}; download it again",
         member_ == Member::kVocab ? "vocab" : "merges", input_.offset());
  }

  std::string_view text_;
  Vocabulary& vocabulary_;
  TextStore& store_;

  JsonInput input_{text_};
  size_t unkept_ = 0;  // Where the text not yet in `rest_` begins.
  std::string rest_;

  size_t depth_ = 0;
  bool in_model_ = false;
  Member member_ = Member::kNone;
  std::string key_;
  std::string pair_;  // Of a merge written as ["left", "right"].
  int halves_ = 0;
};

}  // namespace

json::Value StreamTokenizerJson(std::string_view text, Vocabulary& vocabulary, TextStore& store) {
  // Growing by doubling would touch twice the memory. What stays unused here is never touched.
  constexpr size_t kUsualBytesForEntry = 16;
  vocabulary.pieces.reserve(std::min(text.size() / kUsualBytesForEntry, kMaxPieces / 4));
  vocabulary.merges.reserve(std::min(text.size() / kUsualBytesForEntry, kMaxMerges / 2));
  return json::Parse(AsBytes(Streamer(text, vocabulary, store).Run()));
}

}  // namespace ullm
