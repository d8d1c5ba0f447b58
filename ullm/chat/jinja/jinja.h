// The subset of Jinja that chat templates use, set up as transformers sets it up: a sandbox with
// trim_blocks, lstrip_blocks and loop controls.
#ifndef ULLM_CHAT_JINJA_JINJA_H_
#define ULLM_CHAT_JINJA_JINJA_H_

#include <span>

#include "ullm/chat/jinja/value.h"

namespace ullm::jinja {

// The first is the left operand, the value filtered or tested, the object, or the function itself.
struct Arguments {
  const Value& operator[](size_t index) const;  // None if it was not given.

  std::span<const Value> all;
};

// An operator, a filter, a test, a method or a function.
struct Builtin {
  std::string_view name;  // As in "+", "|trim", "is defined", ".split" and "range".
  // The names of the arguments after the first, each followed by a space. "*" takes any number,
  // and "**" takes keywords, each as a name and then a value.
  std::string_view parameters;
  Value (*call)(Arguments);
};

const Builtin* FindBuiltin(std::string_view name);  // Or null.

struct Node {
  // Each comment lists the children.
  enum class Kind : uint8_t {
    kLiteral,
    kName,
    kBuiltin,      // Its arguments, in order. If we lack it, it fails when it is reached.
    kCall,         // The macro, and its arguments.
    kKeyword,      // An argument's value, or a parameter's default.
    kAnd,          // Left, right.
    kOr,           // Left, right.
    kConditional,  // Condition, then, else.
    kCapture,      // A block, whose output is the value.

    kBlock,       // Statements. An expression among them is printed.
    kIf,          // A condition and a block, for each branch.
    kFor,         // Target, sequence, filter, block.
    kSet,         // Target, value.
    kDefinition,  // Of a macro: a keyword for each parameter, and a capture.
    kBreak,
    kContinue,
  };

  Kind kind;
  int line;
  Value value = {};  // A literal's, or else the name of what the node stands for.
  std::vector<Node> children = {};
  const Builtin* builtin = nullptr;
  int height = 1;
};

// The template as a block. Bad syntax is an Error that gives the line.
Node Parse(std::string_view source);

// `variables` is a dict. An Error gives the line, and is Fault::kArgument if it comes from
// raise_exception(). The work allowed grows with the size of the variables.
Text Render(const Node& block, const Value& variables, int64_t unix_seconds);

}  // namespace ullm::jinja

#endif  // ULLM_CHAT_JINJA_JINJA_H_
