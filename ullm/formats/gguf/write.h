// Writes GGUF v3 a few rows at a time. The bytes are the same on every CPU.
#ifndef ULLM_FORMATS_GGUF_WRITE_H_
#define ULLM_FORMATS_GGUF_WRITE_H_

#include <cstdint>
#include <functional>

#include "ullm/base/sink.h"
#include "ullm/formats/gguf/plan.h"

namespace ullm::gguf {

uint64_t SizeOf(const Plan& plan);

// Gives the weights to write in place of a tensor's source. They must last until the next call.
using Substitute = std::function<Matrix(const PlannedTensor& tensor)>;

// A weight that its new type cannot hold is an Error, with Fault::kNumeric.
void Write(const Plan& plan, const Sink& sink, const Substitute& substitute = {});

// Fails on a weight as Write would, without writing.
void RequireEncodable(const Plan& plan);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_WRITE_H_
