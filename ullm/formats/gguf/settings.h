// A model's shape and settings, to and from the GGUF keys that begin with its architecture's name.
#ifndef ULLM_FORMATS_GGUF_SETTINGS_H_
#define ULLM_FORMATS_GGUF_SETTINGS_H_

#include "ullm/formats/architecture.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/metadata.h"

namespace ullm::gguf {

// Refuses a model that ullm cannot run, by the name of its architecture or of what it uses.
const Architecture& ReadArchitecture(const Container& file);

// A checkpoint with no weights yet.
Checkpoint ReadSettings(const Container& file, const Architecture& architecture,
                        const TensorIndex& tensors);

// Settings that GGUF has no key for are an Error.
void WriteSettings(const Checkpoint& checkpoint, Metadata& metadata);

// The attention scale that llama.cpp gives a model whose architecture has no key for it.
float ImpliedAttentionScale(const Architecture& architecture, const Shape& shape);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_SETTINGS_H_
