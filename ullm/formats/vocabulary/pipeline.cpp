#include "ullm/formats/vocabulary/pipeline.h"

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "ullm/formats/vocabulary/refuse.h"

namespace ullm {
namespace {

using json::FindBoolean;
using json::FindString;
using json::Member;
using json::Value;
using Steps = std::span<const Value>;

constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::string Llama3Pattern(std::string_view digits) {
  return std::string(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)")
      .append(digits)
      .append(R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
}

std::string_view TypeOf(const Value& step) { return FindString(step, "type").value_or(""); }

// tokenizers 1.0 puts the expression in an object.
std::string_view RegexOf(const Value& step) {
  const Value& pattern = Member(step, "pattern");
  const Value& regex = Member(pattern, "Regex");
  return (regex.is_object() ? FindString(regex, "pattern") : FindString(pattern, "Regex"))
      .value_or("");
}

[[noreturn]] void RefuseSteps(std::string_view stage, Steps steps) {
  std::string names;
  for (const Value& step : steps) {
    names.append(names.empty() ? "" : " + ").append(TypeOf(step));
    if (!RegexOf(step).empty()) names.append(" ").append(RegexOf(step));
  }
  RefuseFeature(steps.empty() ? Format("no {}", stage) : Format("the {} {}", stage, Quote(names)));
}

// These expressions match every character, so keeping only their matches is the same as cutting at
// them.
std::optional<Splitter> SplitterOf(const Value& step) {
  if (TypeOf(step) == "ByteLevel") return Splitter::kGpt2;
  const std::string_view behavior = FindString(step, "behavior").value_or("Isolated");
  const bool keeps_matches = behavior == "Removed" && FindBoolean(step, "invert") == true;
  if (TypeOf(step) != "Split" || (behavior != "Isolated" && !keeps_matches)) return std::nullopt;
  if (RegexOf(step) == kGpt2Pattern) return Splitter::kGpt2;
  if (RegexOf(step) == Llama3Pattern(R"(\p{N}{1,3})")) return Splitter::kLlama3;
  if (RegexOf(step) == Llama3Pattern(R"(\p{N})")) return Splitter::kQwen2;
  return std::nullopt;
}

// Bytes are spelt by a last step, ByteLevel, or since tokenizers 1.0 by the model itself.
std::optional<Splitter> FindSplitter(Steps steps, bool model_spells_bytes) {
  if (!model_spells_bytes) {
    if (steps.empty() || TypeOf(steps.back()) != "ByteLevel") return std::nullopt;
    if (FindBoolean(steps.back(), "add_prefix_space") != false) {
      RefuseFeature("the pre-tokenizer 'ByteLevel' with add_prefix_space");
    }
    if (FindBoolean(steps.back(), "use_regex") == false) steps = steps.first(steps.size() - 1);
  }
  if (steps.size() == 1) return SplitterOf(steps[0]);
  if (steps.size() == 2 && TypeOf(steps[0]) == "Digits" &&
      FindBoolean(steps[0], "individual_digits") == true &&
      SplitterOf(steps[1]) == Splitter::kGpt2) {
    return Splitter::kSmolLm;
  }
  return std::nullopt;
}

bool IsOnSpaces(const Value& step, std::string_view type) {
  return TypeOf(step) == type && FindString(Member(step, "pattern"), "String") == " ";
}

bool MarksSpaces(const Value& step) {
  return IsOnSpaces(step, "Replace") && FindString(step, "content") == kSpaceMark;
}

// A pre-tokenizer, or since tokenizers 1.0 the piece normalizer.
void ReadMetaspace(const Value& step, bool splits_by_default, Vocabulary& vocabulary) {
  if (TypeOf(step) != "Metaspace" || FindString(step, "replacement") != kSpaceMark ||
      FindString(step, "whitespace_match").value_or("only_space") != "only_space") {
    RefuseSteps("pre-tokenizer", {&step, 1});
  }
  if (FindBoolean(step, "split").value_or(splits_by_default)) {
    RefuseFeature("the pre-tokenizer 'Metaspace' with split");
  }
  const std::string_view scheme =
      FindString(step, "prepend_scheme").value_or(FindString(step, "prepend").value_or("always"));
  vocabulary.add_space_prefix = scheme != "never" && FindBoolean(step, "add_prefix_space") != false;
  vocabulary.prefix_after_added = scheme == "always";
  vocabulary.prefix_before_space = false;
}

}  // namespace

Steps StepsOf(const Value& stage, std::string_view key) {
  if (stage.is_null()) return {};
  const Value& steps = json::FindArray(stage, key);
  return steps.is_null() ? Steps(&stage, 1) : Steps(steps.get_ref<const Value::array_t&>());
}

void ReadByteLevelPipeline(const Value& file, Vocabulary& vocabulary) {
  const Steps normalizers = StepsOf(Member(file, "normalizer"), "normalizers");
  vocabulary.nfc = normalizers.size() == 1 && TypeOf(normalizers[0]) == "NFC";
  if (!normalizers.empty() && !vocabulary.nfc) RefuseSteps("normaliser", normalizers);
  if (const Value& step = Member(file, "piece_normalizer"); !step.is_null()) {
    RefuseSteps("piece normaliser", {&step, 1});
  }
  const Steps steps = StepsOf(Member(file, "pre_tokenizer"), "pretokenizers");
  const auto splitter =
      FindSplitter(steps, FindBoolean(Member(file, "model"), "byte_level") == true);
  if (!splitter) RefuseSteps("pre-tokenizer", steps);
  vocabulary.splitter = *splitter;
}

void ReadSentencePiecePipeline(const Value& file, Vocabulary& vocabulary) {
  const Steps normalizers = StepsOf(Member(file, "normalizer"), "normalizers");
  const Steps steps = StepsOf(Member(file, "pre_tokenizer"), "pretokenizers");
  const Value& piece_normalizer = Member(file, "piece_normalizer");
  if (normalizers.empty()) {
    if (steps.size() != (piece_normalizer.is_null() ? 1 : 0)) RefuseSteps("pre-tokenizer", steps);
    return ReadMetaspace(steps.empty() ? piece_normalizer : steps[0], !steps.empty(), vocabulary);
  }
  vocabulary.add_space_prefix = FindString(normalizers[0], "prepend") == kSpaceMark;
  if (normalizers.size() != (vocabulary.add_space_prefix ? 2 : 1) ||
      !MarksSpaces(normalizers.back()) || !piece_normalizer.is_null()) {
    RefuseSteps("normaliser", normalizers);
  }
  // Gemma's splits at spaces, of which the normalizer has left none.
  const bool does_nothing =
      steps.size() == 1 && IsOnSpaces(steps[0], "Split") && FindBoolean(steps[0], "invert") != true;
  if (!steps.empty() && !does_nothing) RefuseSteps("pre-tokenizer", steps);
}

}  // namespace ullm
