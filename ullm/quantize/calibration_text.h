// The tokens that a model is calibrated on: from a text, or written by the model itself.
#ifndef ULLM_QUANTIZE_CALIBRATION_TEXT_H_
#define ULLM_QUANTIZE_CALIBRATION_TEXT_H_

#include <span>
#include <string_view>
#include <vector>

#include "ullm/engine/engine.h"
#include "ullm/model/plan.h"
#include "ullm/quantize/gptq.h"

namespace ullm {

// Read from an empty context. It begins with BOS if the model uses one.
using TokenSequence = std::vector<Token>;

inline constexpr size_t kLongestSequence = 512;
inline constexpr size_t kFewestCalibrationTokens = 64;
inline constexpr size_t kDefaultCalibrationTokens = 8192;
inline constexpr uint64_t kMostSideBySideKvBytes = 192 << 20;  // For texts written together.

size_t CountTokens(std::span<const TokenSequence> sequences);

// `tokens`, after BOS if the model uses one.
TokenSequence StartSequence(const Vocabulary& vocabulary, std::span<const Token> tokens);

// Up to about `tokens` of `text`, from places spread over all of it. Too short a text is an Error.
std::vector<TokenSequence> ExcerptCalibrationText(const LoadedModel& loaded, std::string_view text,
                                                  size_t tokens);

// About `tokens` that the model samples from fixed seeds: prose, code and, if it has a chat
// template, conversations. They depend on the kernels, but not on the number of threads.
std::vector<TokenSequence> GenerateCalibrationText(const LoadedModel& loaded,
                                                   const RunOptions& options, size_t tokens,
                                                   const WorkProgress& on_progress);

}  // namespace ullm

#endif  // ULLM_QUANTIZE_CALIBRATION_TEXT_H_
