#ifndef ULLM_QUANTIZE_WRITE_CALIBRATED_H_
#define ULLM_QUANTIZE_WRITE_CALIBRATED_H_

#include <span>

#include "ullm/base/bytes.h"
#include "ullm/formats/gguf/write.h"
#include "ullm/quantize/calibration_text.h"

namespace ullm {

// As gguf::Write, with each matrix that changes to a quantised type calibrated on `text`. Tensors
// are written in the order in which they are ready, so only one is in memory at a time. The weights
// must have passed gguf::RequireEncodable.
void WriteCalibrated(const Model& model, const SessionOptions& options,
                     std::span<const TokenSequence> text, gguf::Plan plan, const Sink& sink,
                     const WorkProgress& on_progress);

}  // namespace ullm

#endif  // ULLM_QUANTIZE_WRITE_CALIBRATED_H_
