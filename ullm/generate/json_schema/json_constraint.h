// Keeps generated text to JSON that a schema accepts.

#ifndef ULLM_GENERATE_JSON_SCHEMA_JSON_CONSTRAINT_H_
#define ULLM_GENERATE_JSON_SCHEMA_JSON_CONSTRAINT_H_

#include <cstddef>
#include <memory>

#include "ullm/generate/constraint.h"
#include "ullm/generate/json_schema/schema.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// A constraint for one text. It allows only tokens after which the value can still be closed within
// `most_tokens`, unless even the schema's shortest value takes more. `tokenizer` must outlive it.
std::unique_ptr<Constraint> MakeJsonConstraint(const JsonSchema& schema, const Tokenizer& tokenizer,
                                               size_t most_tokens);

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_JSON_CONSTRAINT_H_
