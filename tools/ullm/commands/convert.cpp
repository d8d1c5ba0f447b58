// ullm convert: any model that ullm reads, as a GGUF.

#include <algorithm>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/progress.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/formats/gguf/write.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

constexpr Option kType = {"", "--type", "TYPE",
                          "f32, f16, q8_0, q4_0, q4_1, q5_0 or q5_1; by default\n"
                          "each tensor keeps its own. With any q type, the\n"
                          "embedding and the classifier are q8_0, and rows\n"
                          "that do not divide by 32 fall back to f16"};
constexpr Option kEndian = {"", "--endian", "ORDER",
                            "little (default), as other programs expect, or big;\n"
                            "ullm runs either on any machine"};

std::optional<TensorType> ReadType(const Arguments& arguments) {
  const auto name = arguments.Text(kType);
  if (!name) return std::nullopt;
  const TypeInfo* info = FindType(*name);
  if (info == nullptr || EncoderOf(info->type) == nullptr) {
    Fail(Fault::kArgument, "--type takes f32, f16, q8_0, q4_0, q4_1, q5_0 or q5_1, not {}",
         Quote(*name));
  }
  return info->type;
}

// A GGUF may replace itself when only its byte order changes, since that can be undone.
void RefuseToLoseInput(const Checkpoint& checkpoint, const gguf::ConvertOptions& options,
                       const std::string& output) {
  if (!checkpoint.gguf.empty() && !options.type && checkpoint.tokenizer_path.empty()) return;
  const auto is_output = [&](const std::string& input) { return IsSameFile(input, output); };
  if (std::ranges::any_of(checkpoint.files, is_output)) {
    Fail(Fault::kIo, "{}: it is an input too, and would be lost; give the output another name",
         output);
  }
}

// Each weight is read once, so keeping it resident would only push other programs out of memory.
void EvictWeights(const Checkpoint& checkpoint) {
  for (const Blob& file : checkpoint.owners) {
    if (file.is_mapping) platform::EvictMapping(file.bytes.data(), file.bytes.size());
  }
}

// Returns the file's size.
uint64_t WriteFile(const Checkpoint& checkpoint, const gguf::Plan& plan, const std::string& path) {
  constexpr size_t kPiecesBetweenEvictions = 16;
  platform::CatchInterrupts();  // Ctrl-C must unwind, for OutputFile to remove its temporary.
  OutputFile output(path);
  Progress progress("Converting");
  const uint64_t size = gguf::SizeOf(plan);
  uint64_t written = 0;
  size_t pieces = 0;
  gguf::Write(plan, [&](Bytes piece) {
    output.Write(piece);
    progress.Update(written += piece.size(), size);
    if (++pieces % kPiecesBetweenEvictions == 0) EvictWeights(checkpoint);
    if (platform::TakeInterrupt()) Fail(Fault::kIo, "{}: interrupted; nothing was written", path);
  });
  output.Commit();
  return size;
}

void NoteFallbacks(const gguf::Plan& plan) {
  const auto first = std::ranges::find_if(plan.tensors, &gguf::PlannedTensor::fell_back);
  if (first == plan.tensors.end()) return;
  PrintNotice(
      Format("rows that do not divide by 32 fell back to F16 in {} of {} tensors, such as {}",
             std::ranges::count_if(plan.tensors, &gguf::PlannedTensor::fell_back),
             plan.tensors.size(), first->name));
}

void Convert(const Arguments& arguments) {
  const std::string& input = arguments.operands()[0];
  const std::string& output = arguments.operands()[1];
  const bool big = arguments.Choice(kEndian, {"little", "big"}) == size_t{1};
  const gguf::ConvertOptions options = {ReadType(arguments),
                                        big ? ByteOrder::kBig : ByteOrder::kLittle};

  const Checkpoint checkpoint = OpenCheckpoint(input, ReadLoadOptions(arguments));
  RefuseToLoseInput(checkpoint, options, output);
  const gguf::Plan plan = gguf::PlanConversion(checkpoint, options);
  uint64_t size = 0;
  try {
    size = WriteFile(checkpoint, plan, output);
  } catch (const Error& error) {
    if (error.fault() != Fault::kNumeric) throw;
    Fail(error.fault(), "{}: {}", input, error.what());  // A bad weight is the input's fault.
  }
  NoteFallbacks(plan);
  PrintStatus(Format("Wrote {}: {}, {} tensors, {}-endian", output, FormatBytes(size),
                     plan.tensors.size(), NameOf(plan.order)));
}

}  // namespace

Command ConvertCommand() {
  return {{"ullm convert",
           "Write a model as GGUF, quantised or in another byte order",
           {"MODEL", "OUT.gguf"},
           {{"Options", {kTokenizer, kType, kEndian}}}},
          Convert};
}

}  // namespace ullm::cli
