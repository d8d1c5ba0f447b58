// ullm convert: any model that ullm reads, as a GGUF.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/quantize/calibration.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

constexpr Option kType = {"", "--type", "TYPE",
                          "f32, f16, q8_0, q4_0, q4_1, q5_0, q5_1, iq4_nl,\n"
                          "iq4_xs, q3_k, q4_k, q5_k or q6_k; by default each\n"
                          "tensor keeps its own"};
constexpr Option kEmbeddingType = {"", "--embedding-type", "TYPE",
                                   "of the embedding and the classifier; by default\n"
                                   "q8_0 with any quantised --type"};
constexpr Option kSize = {"", "--size", "MB",
                          "choose each tensor's type, for the best model of at\n"
                          "most this many million bytes; calibrates"};
constexpr Option kEndian = {"", "--endian", "ORDER",
                            "little (default), as other programs expect, or big;\n"
                            "ullm runs either on any machine"};
constexpr Option kCalibrate = {"", "--calibrate", "FILE",
                               "round the weights to suit this text, or with\n"
                               "\"self\" a text that the model writes"};
constexpr Option kCalibrationTokens = {"", "--calibration-tokens", "N", "fewer are quicker",
                                       kDefaultCalibrationTokens};
constexpr Option kAccelerate = {"", "--accelerate", "",
                                "learn a shortlist and guesses from the model's own\n"
                                "replies, for faster chat; takes minutes"};
constexpr Option kAccelerationTokens = {"", "--acceleration-tokens", "N", "fewer are quicker",
                                        kDefaultAccelerationTokens};

constexpr std::string_view kSelf = "self";

struct Conversion {
  std::string input;
  std::string output;
  ByteOrder order;
  std::optional<TensorType> type;
  std::optional<TensorType> embedding_type;
  std::optional<uint64_t> size;
  std::optional<std::string> calibration;
  size_t tokens;
  size_t acceleration_tokens;  // 0 without --accelerate.
  RunOptions engine;

  bool changes_types() const { return type || embedding_type || size; }
};

std::optional<TensorType> ReadType(const Arguments& arguments, const Option& option) {
  const auto name = arguments.Text(option);
  if (!name) return std::nullopt;
  const TypeInfo* info = FindType(*name);
  if (info == nullptr || EncoderOf(info->type) == nullptr) {
    std::string names(kType.help.substr(0, kType.help.find(';')));
    std::ranges::replace(names, '\n', ' ');
    Fail(Fault::kArgument, "{} takes {}, not {}", option.name, names, Quote(*name));
  }
  return info->type;
}

std::optional<uint64_t> ReadSize(const Arguments& arguments) {
  const auto megabytes = arguments.Real(kSize, 0, 1e6F);
  if (!megabytes) return std::nullopt;
  // To the nearest thousand bytes, since a float holds 91.7 only roughly.
  return (static_cast<uint64_t>(double{*megabytes} * 2000) + 1) / 2 * 1000;
}

Conversion ReadConversion(const Arguments& arguments) {
  constexpr size_t kMostTokens = size_t{1} << 20;
  arguments.RefuseTogether(kSize, kType);
  const bool big = arguments.Choice(kEndian, {"little", "big"}) == size_t{1};
  Conversion job = {
      .input = arguments.operands()[0],
      .output = arguments.operands()[1],
      .order = big ? ByteOrder::kBig : ByteOrder::kLittle,
      .type = ReadType(arguments, kType),
      .embedding_type = ReadType(arguments, kEmbeddingType),
      .size = ReadSize(arguments),
      .calibration = arguments.Text(kCalibrate),
      .tokens = arguments.Whole(kCalibrationTokens, kFewestCalibrationTokens, kMostTokens)
                    .value_or(kDefaultCalibrationTokens),
      .acceleration_tokens =
          !arguments.Has(kAccelerate)
              ? 0
              : arguments.Whole(kAccelerationTokens, kFewestCalibrationTokens, kMostTokens)
                    .value_or(kDefaultAccelerationTokens),
      .engine = ReadRunOptions(arguments)};
  if (job.size && !job.calibration) job.calibration = kSelf;
  if (job.calibration && !job.size && !IsQuantized(job.type.value_or(TensorType::kF32)) &&
      !IsQuantized(job.embedding_type.value_or(TensorType::kF32))) {
    Fail(Fault::kArgument, "--calibrate needs --size or a quantised --type, such as iq4_nl");
  }
  if (arguments.Has(kCalibrationTokens) && !job.calibration) {
    Fail(Fault::kArgument, "--calibration-tokens needs --calibrate or --size");
  }
  if (arguments.Has(kAccelerationTokens) && !arguments.Has(kAccelerate)) {
    Fail(Fault::kArgument, "--acceleration-tokens needs --accelerate");
  }
  return job;
}

// A GGUF may replace itself when its weights keep their types, since nothing is then lost.
void RefuseToLoseInput(const Conversion& job, const Checkpoint& checkpoint) {
  if (checkpoint.gguf.size() == 1 && !job.changes_types() && checkpoint.tokenizer_path.empty()) {
    return;
  }
  const auto is_output = [&](const std::string& input) { return IsSameFile(input, job.output); };
  if (std::ranges::any_of(checkpoint.files, is_output) ||
      (job.calibration.value_or(std::string(kSelf)) != kSelf && is_output(*job.calibration))) {
    Fail(Fault::kIo, "{}: it is an input too, and would be lost; give the output another name",
         job.output);
  }
}

// The plan for --type and --embedding-type.
gguf::Plan PlanAskedTypes(const Conversion& job, const Checkpoint& checkpoint) {
  if (!job.changes_types()) return gguf::PlanConversion(checkpoint, job.order);
  // The logits come straight from the classifier, so no later layer averages its error away.
  auto outer = job.type && IsQuantized(*job.type) ? TensorType::kQ8_0 : job.type;
  if (job.embedding_type) outer = job.embedding_type;
  return gguf::PlanConversion(checkpoint, job.order, [&](TensorId id) {
    const auto asked = IsInLayer(id.role) ? job.type : outer;
    return asked ? FitToRows(*asked, checkpoint[id].columns) : checkpoint[id].type;
  });
}

void WarnOfRequantizing(const gguf::Plan& plan) {
  const auto tensor = std::ranges::find_if(plan.tensors, [](const gguf::PlannedTensor& each) {
    const TensorType from = each.source.type == TensorType::kInt8 ? TensorType::kQ8_0  //
                                                                  : each.source.type;
    return IsQuantized(from) && IsQuantized(each.type) && from != each.type;
  });
  if (tensor == plan.tensors.end()) return;
  PrintNotice(
      Format("the model is already quantised ({}), so the new error adds to the old; "
             "the original weights would give a better result",
             InfoOf(tensor->source.type).name));
}

void NoteFallbacks(const Conversion& job, const gguf::Plan& plan) {
  const auto note = [&](size_t block, const auto& fell_back) {
    const auto first = std::ranges::find_if(plan.tensors, fell_back);
    if (first == plan.tensors.end()) return;
    PrintNotice(
        Format("rows that do not divide by {} fell back to {} in {} of {} tensors, such as {}",
               block, InfoOf(first->type).name, std::ranges::count_if(plan.tensors, fell_back),
               plan.tensors.size(), first->name));
  };
  note(256, [&](const gguf::PlannedTensor& tensor) {
    if (!tensor.id || !IsQuantized(tensor.type)) return false;
    const auto asked = IsInLayer(tensor.id->role) ? job.type : job.embedding_type;
    return asked && asked != tensor.type;
  });
  note(32, &gguf::PlannedTensor::fell_back);
}

// "IQ4_NL 61%, Q5_0 39%", by count of weights.
std::string DescribeTypes(const gguf::Plan& plan) {
  std::map<TensorType, uint64_t> counts;
  uint64_t total = 0;
  for (const gguf::PlannedTensor& tensor : plan.tensors) {
    if (!tensor.id || IsVector(tensor.id->role)) continue;
    const uint64_t values = tensor.source.values();
    counts[tensor.type] += values;
    total += values;
  }
  return Joined(counts, ", ", [&](const auto& each) {
    return Format("{} {:.1f}%", InfoOf(each.first).name,
                  100 * static_cast<double>(each.second) / static_cast<double>(total));
  });
}

// Starts a line of progress. Ctrl-C is an Error there, which removes the output.
WorkProgress ShowProgress(const Conversion& job, const std::string& label) {
  return [&job, progress = std::make_shared<Progress>(label)](uint64_t done, uint64_t total) {
    progress->Update(done, total);
    if (platform::TakeInterrupt()) {
      Fail(Fault::kIo, "{}: interrupted; nothing was written", job.output);
    }
  };
}

// Each weight is read once, so keeping it resident would only push other programs out of memory.
void EvictWeights(const Checkpoint& checkpoint) {
  for (const Blob& file : checkpoint.owners) {
    if (file.is_mapping) platform::EvictMapping(file.bytes.data(), file.bytes.size());
  }
}

void WritePlain(const gguf::Plan& plan, const Checkpoint& checkpoint, const Sink& sink,
                const WorkProgress& on_progress) {
  constexpr size_t kPiecesBetweenEvictions = 16;
  const uint64_t size = gguf::SizeOf(plan);
  uint64_t written = 0;
  size_t pieces = 0;
  gguf::Write(plan, [&](Bytes piece) {
    sink(piece);
    if (++pieces % kPiecesBetweenEvictions == 0) EvictWeights(checkpoint);
    on_progress(written += piece.size(), size);
  });
}

// Learns from the converted model, which is `file`, and writes it with the tables. Returns its
// size.
uint64_t WriteAccelerated(const Conversion& job, const AccelerationPlan& plan, Bytes file,
                          OutputFile& output, const WorkProgress& on_progress) {
  const Blob blob = {file, nullptr};
  const LoadedModel converted(gguf::ReadCheckpoint({&blob, 1}));
  const std::vector<std::byte> tables = LearnAcceleration(converted, job.engine, plan, on_progress);
  const gguf::Plan accelerated =
      gguf::PlanConversion(converted.model.checkpoint(), job.order, {}, tables);
  gguf::Write(accelerated, [&](Bytes piece) { output.Write(piece); });
  return gguf::SizeOf(accelerated);
}

std::vector<TokenSequence> ReadCalibrationText(const Conversion& job, const LoadedModel& loaded) {
  constexpr size_t kFewTokens = 2048;
  const std::string text = ReadTextFile(*job.calibration, "the calibration text");
  std::vector<TokenSequence> sequences = InFile(NameOfInput(*job.calibration), [&] {
    return ExcerptCalibrationText(loaded, text, job.tokens);
  });
  if (CountTokens(sequences) < std::min(kFewTokens, job.tokens)) {
    PrintNotice(Format("{}: it has only {} tokens; a longer text or --calibrate self does better",
                       *job.calibration, CountTokens(sequences)));
  }
  return sequences;
}

// `loaded` is null unless the conversion calibrates.
void WriteConversion(const Conversion& job, const Checkpoint& checkpoint,
                     const LoadedModel* loaded) {
  // Whatever can be refused is refused before the long steps.
  std::optional<SizeFitter> fitter;
  if (job.size) fitter.emplace(loaded->model, job.order, job.embedding_type);
  gguf::Plan plan = fitter ? fitter->Smallest() : PlanAskedTypes(job, checkpoint);
  const bool accelerates = job.acceleration_tokens > 0;
  const size_t old_tables = checkpoint.acceleration.bytes;
  const AccelerationPlan tables =
      PlanAcceleration(checkpoint.shape, gguf::SizeOf(plan) - old_tables, job.acceleration_tokens);
  if (fitter) {
    fitter->SetLimit(*job.size, accelerates ? static_cast<int64_t>(tables.bytes - old_tables) : 0);
  }
  const bool self = job.calibration == kSelf;
  std::vector<TokenSequence> text;
  if (loaded != nullptr && !self) text = ReadCalibrationText(job, *loaded);
  WarnOfRequantizing(plan);
  if (loaded != nullptr) gguf::RequireEncodable(plan);
  platform::CatchInterrupts();
  OutputFile output(job.output);

  auto step = [&, steps = 1 + int{self} + int{fitter.has_value()} + int{accelerates},
               number = 0](const std::string& label) mutable {
    return ShowProgress(job,
                        steps == 1 ? label : Format("{} (step {} of {})", label, ++number, steps));
  };
  if (self) {
    text =
        GenerateCalibrationText(*loaded, job.engine, job.tokens, step("Writing calibration text"));
  }
  if (fitter) {
    plan = fitter->Fit(job.engine, text, step("Measuring each tensor"));
    PrintStatus("Chose " + DescribeTypes(plan));
  }

  uint64_t size = gguf::SizeOf(plan);
  const Buffer<std::byte> memory = accelerates ? Buffer<std::byte>(size) : Buffer<std::byte>();
  const Sink sink = [&, end = memory.data()](Bytes piece) mutable {
    if (!accelerates) return output.Write(piece);
    end = std::ranges::copy(piece, end).out;
  };
  if (loaded == nullptr) {
    WritePlain(plan, checkpoint, sink, step("Converting"));
  } else {
    WriteCalibrated(loaded->model, job.engine, text, plan, sink, step("Calibrating"));
  }
  if (accelerates) {
    EvictWeights(checkpoint);
    size = WriteAccelerated(job, tables, memory.span(), output, step("Learning from its replies"));
    if (tables.rank == 0) {
      PrintNotice("a shortlist does not suit this model, so it has only guesses");
    }
  }
  output.Commit();
  NoteFallbacks(job, plan);
  PrintStatus(Format("Wrote {}: {}, {} tensors, {}-endian", job.output, FormatBytes(size),
                     plan.tensors.size(), NameOf(plan.order)));
}

void Convert(const Arguments& arguments) {
  const Conversion job = ReadConversion(arguments);
  LoadOptions load = ReadLoadOptions(arguments);
  load.tie_equal_classifier = true;
  Checkpoint checkpoint = OpenCheckpoint(job.input, load);
  RefuseToLoseInput(job, checkpoint);
  try {
    if (!job.calibration) return WriteConversion(job, checkpoint, nullptr);
    const LoadedModel loaded(std::move(checkpoint));
    WriteConversion(job, loaded.model.checkpoint(), &loaded);
  } catch (const Error& error) {
    // A bad weight is the input's fault.
    if (error.fault() != Fault::kNumeric) throw;
    Fail(error.fault(), "{}: {}", job.input, error.what());
  }
}

}  // namespace

Command ConvertCommand() {
  return {{"ullm convert",
           "Write a model as GGUF, quantised or in another byte order",
           {"MODEL", "OUT.gguf"},
           {{"Options", {kTokenizer, kType, kEmbeddingType, kSize, kEndian}},
            {"Calibration", {kCalibrate, kCalibrationTokens, kThreads, kKernels}},
            {"Acceleration", {kAccelerate, kAccelerationTokens}}}},
          Convert};
}

}  // namespace ullm::cli
