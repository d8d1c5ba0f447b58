// The options that several commands share, and what they come to.
#ifndef TOOLS_ULLM_COMMON_ENGINE_OPTIONS_H_
#define TOOLS_ULLM_COMMON_ENGINE_OPTIONS_H_

#include "tools/console/options.h"
#include "ullm/formats/load.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm::cli {

inline constexpr Option kTokenizer = {"-z", "--tokenizer", "FILE",
                                      "default: in the model, beside it, or in this folder"};
inline constexpr Option kJson = {"", "--json", "", "print JSON"};

inline constexpr Option kThreads = {"", "--threads", "N", "default: one for each CPU"};
inline constexpr Option kContext = {"", "--ctx", "N", "tokens that the context holds"};
inline constexpr Option kKernels = {"", "--kernels", "SET",
                                    "auto (default), scalar, altivec, vsx or avx2"};
inline constexpr Option kKv = {"", "--kv", "TYPE",
                               "the KV cache: f32, q8, or auto (default), which is\n"
                               "q8 for a quantised model"};
inline constexpr Option kNoMmap = {"", "--no-mmap", "", "read the model instead of mapping it"};

inline OptionGroup EngineOptions() {
  return {"Engine", {kThreads, kContext, kKernels, kKv, kNoMmap}};
}

// Whatever was not typed, or is not among a command's options, keeps its default.
LoadOptions ReadLoadOptions(const Arguments& arguments);
SessionOptions ReadSessionOptions(const Arguments& arguments);

void PrintWarnings(const std::string& path, const Vocabulary& vocabulary);

// LoadCheckpoint, with its warnings printed, and a message ready in case the mapped file shrinks.
Checkpoint OpenCheckpoint(const std::string& path, const LoadOptions& options);

// Says so if the system gave fewer threads, or the model knows a shorter context, than was asked.
void NoteShortfalls(const Session& session, const SessionOptions& options);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_ENGINE_OPTIONS_H_
