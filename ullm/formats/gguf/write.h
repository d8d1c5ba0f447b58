// Writes GGUF v3 a few rows at a time. The bytes are the same on every CPU.
#ifndef ULLM_FORMATS_GGUF_WRITE_H_
#define ULLM_FORMATS_GGUF_WRITE_H_

#include <cstdint>

#include "ullm/base/sink.h"
#include "ullm/formats/gguf/plan.h"

namespace ullm::gguf {

uint64_t SizeOf(const Plan& plan);

// A weight that its new type cannot hold is an Error, with Fault::kNumeric.
void Write(const Plan& plan, const Sink& sink);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_WRITE_H_
