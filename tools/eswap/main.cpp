// The ullm_eswap program: a llama2.c checkpoint or tokenizer in the other byte order. ullm reads
// both orders; this is for programs that read only their machine's own.

#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/formats/llama2c.h"

namespace ullm::cli {
namespace {

constexpr Option kCheckpoint = {"-c", "--checkpoint", "MODEL",
                                "a llama2.c checkpoint: v0, v1 or v2"};
constexpr Option kTokenizer = {"-t", "--tokenizer", "TOKENIZER", "a llama2.c tokenizer.bin"};
constexpr Option kVersion = {"", "--version", "", "print the version"};

void RefuseOtherFiles(Bytes file) {
  RefuseWrongFile(file);
  if (gguf::HasMagic(file)) {
    Fail(Fault::kUnsupported, "it is a GGUF; swap it with ullm convert --endian");
  }
}

void RequireCheckpoint(const Blob& file) {
  if (!LooksLikeLlama2c(file.bytes)) {
    RefuseOtherFiles(file.bytes);
    Fail(Fault::kMalformed, "it is not a llama2.c checkpoint; give a tokenizer after -t");
  }
  ReadLlama2c(file);
}

std::vector<std::byte> SwapTokenizer(Bytes file) {
  if (LooksLikeLlama2c(file)) {
    Fail(Fault::kMalformed, "it is a checkpoint, not a tokenizer; give it after -c");
  }
  RefuseOtherFiles(file);
  return SwapTokenizerBin(file);
}

void Main(Words words) {
  const Syntax syntax = {"ullm_eswap",
                         "write a llama2.c file to standard output, in the other byte order",
                         {},
                         {{"Options", {kCheckpoint, kTokenizer, kVersion}}}};
  const Arguments arguments(syntax, words);
  if (arguments.wants_help()) return Print(HelpText(syntax));
  if (arguments.Has(kVersion)) return Print(Version("ullm_eswap") + "\n");
  arguments.RefuseTogether(kCheckpoint, kTokenizer);
  const auto path = arguments.Text(arguments.Has(kCheckpoint) ? kCheckpoint : kTokenizer);
  if (!path) {
    Fail(Fault::kArgument, "give a file, as in: ullm_eswap -c MODEL > OUT, or -t TOKENIZER");
  }
  if (platform::IsTerminal(platform::kStandardOutput)) {
    Fail(Fault::kArgument, "the output is binary; send it to a new file with > OUT");
  }

  ExitIfFileShrinks(*path);
  const Blob file = LoadFile(*path);
  if (arguments.Has(kTokenizer)) {
    return Print(AsText(InFile(*path, [&] { return SwapTokenizer(file.bytes); })));
  }
  InFile(*path, [&] { RequireCheckpoint(file); });
  SwapLlama2c(file.bytes, [](Bytes piece) { Print(AsText(piece)); });
}

}  // namespace
}  // namespace ullm::cli

int main(int argc, char** argv) { return ullm::cli::RunProgram(argc, argv, ullm::cli::Main); }
