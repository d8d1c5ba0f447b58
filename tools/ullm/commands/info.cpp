// ullm info: describes a model and the memory that it needs.

#include <nlohmann/json.hpp>
#include <string>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

std::string_view AlgorithmName(const Vocabulary& vocabulary) {
  return vocabulary.algorithm == Algorithm::kSentencePiece ? "SentencePiece" : "byte-level BPE";
}

// The double that prints as `value` does: 1e-05, and not 9.999999747378752e-06.
json::Value Shortest(float value) { return json::Parse(AsBytes(Format("{}", value))); }

template <class T>
size_t CountLayers(const Checkpoint& checkpoint, T LayerConfig::*member, T value) {
  return std::ranges::count(checkpoint.layers, value,
                            [&](const LayerWeights& layer) { return layer.config.*member; });
}

json::Value Describe(const Checkpoint& checkpoint, const WeightStats& stats, const RunPlan& plan) {
  const Shape& shape = checkpoint.shape;
  const Vocabulary& vocabulary = checkpoint.vocabulary;
  const size_t widest = checkpoint.widest_window();
  json::Value types;
  for (const TypeStats& counts : stats.types) {
    types[std::string(InfoOf(counts.type).name)] = {
        {"tensors", counts.tensors}, {"parameters", counts.weights}, {"bytes", counts.bytes}};
  }
  const json::Value tokenizer = {{"algorithm", AlgorithmName(vocabulary)},
                                 {"tokens", vocabulary.pieces.size()},
                                 {"chat_template", !vocabulary.chat_template.empty()}};
  const json::Value window = {{"tokens", widest},
                              {"layers", CountLayers(checkpoint, &LayerConfig::window, widest)}};
  const Acceleration& tables = checkpoint.acceleration;
  const json::Value acceleration = {{"bytes", tables.bytes},
                                    {"shortlist_rank", tables.rank()},
                                    {"shortlist_rows", tables.rank() > 0 ? tables.list_rows : 0},
                                    {"phrases", tables.phrase_count()}};
  return {
      {"name", checkpoint.name},
      {"architecture", checkpoint.architecture},
      {"format", checkpoint.format},
      {"byte_order", NameOf(checkpoint.order)},
      {"parameters", stats.total.weights},
      {"shape",
       {{"dim", shape.dim},
        {"hidden", shape.hidden},
        {"layers", shape.layers},
        {"heads", shape.heads},
        {"kv_heads", shape.kv_heads},
        {"head_size", shape.head_size},
        {"vocab", shape.vocab},
        {"context", shape.context},
        {"tied", checkpoint.tied()}}},
      {"convolution_layers", CountLayers(checkpoint, &LayerConfig::convolution, true)},
      {"window", widest == 0 ? json::Value() : window},
      {"rope",
       {{"base", Shortest(checkpoint.rope.base)},
        {"linear_factor", Shortest(checkpoint.rope.linear_factor)},
        {"scaled_by_frequency", !checkpoint.rope.divisors.empty()},
        {"local_base", CountLayers(checkpoint, &LayerConfig::rope, LayerRope::kLocal) == 0
                           ? json::Value()
                           : Shortest(checkpoint.local_rope.base)},
        {"layers_without", CountLayers(checkpoint, &LayerConfig::rope, LayerRope::kNone)}}},
      {"norm_epsilon", Shortest(checkpoint.norm_epsilon)},
      {"tokenizer", vocabulary.pieces.empty() ? json::Value() : tokenizer},
      {"types", types},
      {"bytes_per_token", stats.token_bytes},
      {"acceleration", tables.bytes == 0 ? json::Value() : acceleration},
      {"memory",
       {{"context", plan.context},
        {"kv", NameOf(plan.kv)},
        {"weight_bytes", stats.total.bytes},
        {"kv_bytes", plan.kv_bytes},
        {"scratch_bytes", plan.scratch_bytes},
        {"total_bytes", stats.total.bytes + plan.kv_bytes + plan.scratch_bytes}}},
  };
}

std::string DescribeRope(const Rope& rope) {
  std::string text = Format("base {}", rope.base);
  if (rope.linear_factor != 1) text += Format(", scaled linearly by {}", rope.linear_factor);
  return rope.divisors.empty() ? text : text + ", scaled by frequency";
}

std::string DescribeTokenizer(const Checkpoint& checkpoint) {
  const Vocabulary& vocabulary = checkpoint.vocabulary;
  if (vocabulary.pieces.empty()) return "none found; name one with -z";
  std::string text = Format("{}, {} tokens", AlgorithmName(vocabulary), vocabulary.pieces.size());
  if (!vocabulary.chat_template.empty()) text += ", with a chat template";
  return checkpoint.tokenizer_path.empty() ? text : text + ", from " + checkpoint.tokenizer_path;
}

std::string DescribeAsText(const Checkpoint& checkpoint, const WeightStats& stats,
                           const RunPlan& plan) {
  json::Value facts = Describe(checkpoint, stats, plan);
  const Shape& shape = checkpoint.shape;
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += Format("{:12}{}\n", label, value);
  };
  line("Name", stats.name);
  if (checkpoint.architecture != "llama") line("Family", std::string(checkpoint.architecture));
  line("Format", Format("{}, {}-endian", checkpoint.format, NameOf(checkpoint.order)));
  line("Parameters", Format("{:.2f} million", static_cast<double>(stats.total.weights) / 1e6));
  line("Shape",
       Format("{} layers, width {}, hidden width {}", shape.layers, shape.dim, shape.hidden));
  line("Attention", Format("{} heads of {}, {} KV heads, context {}", shape.heads, shape.head_size,
                           shape.kv_heads, shape.context));
  const auto in_layers = [&](const json::Value& count, const std::string& what) {
    if (count > 0) line("", Format("{} in {} of the layers", what, json::Dump(count)));
  };
  in_layers(facts["convolution_layers"], "a convolution in its place");
  in_layers(facts["window"]["layers"], Format("a window of {} tokens", checkpoint.widest_window()));
  line("RoPE", DescribeRope(checkpoint.rope));
  in_layers(CountLayers(checkpoint, &LayerConfig::rope, LayerRope::kLocal),
            DescribeRope(checkpoint.local_rope));
  in_layers(facts["rope"]["layers_without"], "none");
  line("Vocabulary",
       Format("{}, with {} classifier", shape.vocab, checkpoint.tied() ? "a tied" : "a separate"));
  line("Tokenizer", DescribeTokenizer(checkpoint));
  for (const TypeStats& counts : stats.types) {
    line(&counts == stats.types.data() ? "Types" : "",
         Format("{:7}{:>9} in {}", InfoOf(counts.type).name, FormatBytes(counts.bytes),
                Count(counts.tensors, "tensor")));
  }
  line("Per token", Format("{} of weights read", FormatBytes(stats.token_bytes)));
  const Acceleration& tables = checkpoint.acceleration;
  if (tables.rank() > 0) {
    const uint64_t bytes = tables.bytes - tables.phrases.size() +
                           uint64_t{tables.list_rows} * RowBytes(checkpoint.classifier);
    line("Shortlist", Format("{} rows at rank {}; it reads {} in place of the classifier's {}",
                             tables.list_rows, tables.rank(), FormatBytes(bytes),
                             FormatBytes(StorageBytes(checkpoint.classifier))));
  }
  if (tables.phrase_count() > 0) line("Phrases", Format("{} to guess from", tables.phrase_count()));
  line("Memory",
       Format("{} at a context of {}", FormatBytes(facts["memory"]["total_bytes"]), plan.context));
  line("", Format("{} weights + {} {} KV cache + {} scratch", FormatBytes(stats.total.bytes),
                  FormatBytes(plan.kv_bytes), NameOf(plan.kv), FormatBytes(plan.scratch_bytes)));
  return text;
}

void Info(const Arguments& arguments) {
  const RunOptions options = ReadRunOptions(arguments);
  LoadOptions load = ReadLoadOptions(arguments);
  load.needs_vocabulary = false;
  load.tie_equal_classifier = true;
  const Checkpoint checkpoint = OpenCheckpoint(arguments.operands()[0], load);
  const WeightStats stats = CountWeights(checkpoint);
  const RunPlan plan = PlanRun(checkpoint, options);
  if (!arguments.Has(kJson)) return Print(DescribeAsText(checkpoint, stats, plan));
  Print(json::Dump(Describe(checkpoint, stats, plan), 2) + "\n");
}

}  // namespace

Command InfoCommand() {
  return {{"ullm info",
           "Describe a model, and the memory that it needs",
           {"MODEL"},
           {{"Options", {kTokenizer, kContext, kKv, kJson}}}},
          Info};
}

}  // namespace ullm::cli
