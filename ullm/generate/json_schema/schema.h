// A JSON schema, compiled to a grammar. docs/json.md lists the keywords.

#ifndef ULLM_GENERATE_JSON_SCHEMA_SCHEMA_H_
#define ULLM_GENERATE_JSON_SCHEMA_SCHEMA_H_

#include <memory>

#include "ullm/base/bytes.h"
#include "ullm/base/json.h"
#include "ullm/generate/constraint.h"

namespace ullm {

// Immutable and cheap to copy, so threads may share one.
class JsonSchema {
 public:
  // A keyword that would not be enforced is an Error that names it. So is a schema that no value
  // satisfies.
  explicit JsonSchema(const json::Value& schema);

  static JsonSchema Parse(Bytes text);
  static JsonSchema AnyObject();

  const std::shared_ptr<const Grammar>& grammar() const { return grammar_; }

 private:
  std::shared_ptr<const Grammar> grammar_;
};

inline std::unique_ptr<Constraint> MakeJsonConstraint(const JsonSchema& schema,
                                                      const Tokenizer& tokenizer,
                                                      size_t most_tokens) {
  return std::make_unique<Constraint>(schema.grammar(), tokenizer, most_tokens);
}

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_SCHEMA_H_
