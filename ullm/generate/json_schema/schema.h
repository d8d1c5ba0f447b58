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
  // A function's arguments are an object, which Python writes as (name=value).
  enum class Form : uint8_t { kValue, kArguments, kPythonArguments };

  // A keyword that would not be enforced is an Error that names it. So is a schema that no value
  // satisfies.
  explicit JsonSchema(const json::Value& schema, Form form = Form::kValue);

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

// Whether a function or an argument can be called this without quotes.
bool IsName(std::string_view text);

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_SCHEMA_H_
