// Runs a tree of nodes.

#include <algorithm>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/jinja/jinja.h"

namespace ullm::jinja {
namespace {

using enum Node::Kind;

constexpr uint64_t kSteps = 500'000;
constexpr uint64_t kStepsForEachByte = 64;  // Of the variables.
constexpr int kMaxRecursion = 400;

uint64_t SizeOf(const Value& value) {
  uint64_t size = 64;
  if (!value.contents) return size;
  for (const Value& item : value.contents->items) size += SizeOf(item);
  return size + value.contents->text.size();
}

// The template has one, and so has each pass of a loop, call of a macro and captured block.
struct Scope {
  const Scope* outer;
  Value names = Dict({});
};

class Interpreter {
 public:
  explicit Interpreter(const Scope& globals) : top_{&globals} {}

  Text Run(const Node& block) {
    Text out;
    try {
      Execute(block, top_, out);
    } catch (const Error& error) {
      constexpr size_t kLongest = 400;
      std::string why = PrintableText(std::string_view{error.what()}.substr(0, kLongest));
      std::ranges::replace(why, '\n', ' ');
      Fail(error.fault(), "line {}: {}", line_, why);
    }
    return out;
  }

 private:
  // Counts a step, and a level of recursion while it lives.
  struct Frame {
    Frame(Interpreter& interpreter, const Node& node) : depth(interpreter.depth_) {
      interpreter.line_ = node.line;
      Spend(1);
      if (++depth > kMaxRecursion) Fail(Fault::kUnsupported, "it recurses too deeply");
    }
    ~Frame() { --depth; }
    int& depth;
  };

  // Returns kBreak or kContinue if one was reached, and else kBlock.
  Node::Kind Execute(const Node& node, const Scope& scope, Text& out) {
    const Frame frame(*this, node);
    const std::vector<Node>& children = node.children;
    switch (node.kind) {
      case kBlock:
        for (const Node& child : children) {
          if (const Node::Kind jump = Execute(child, scope, out); jump != kBlock) return jump;
        }
        break;
      case kIf:
        for (size_t i = 0; i < children.size(); i += 2) {
          if (Evaluate(children[i], scope)) return Execute(children[i + 1], scope, out);
        }
        break;
      case kFor:
        Loop(node, scope, out);
        break;
      case kSet:
        Assign(children[0], Evaluate(children[1], scope), scope);
        break;
      case kDefinition:
        if (&scope != &top_) Fail(Fault::kUnsupported, "a macro inside a block is not supported");
        Store(scope.names, node.value, {Type::kMacro, std::ssize(macros_)});
        macros_.push_back(&node);
        break;
      case kBreak:
      case kContinue:
        return node.kind;
      default:
        Print(Evaluate(node, scope), out);
    }
    return kBlock;
  }

  void Loop(const Node& node, const Scope& scope, Text& out) {
    const Node& target = node.children[0];
    const Node& filter = node.children[2];
    std::vector<Value> items = Iterate(Evaluate(node.children[1], scope));
    if (filter.kind != kLiteral || !filter.value) {
      std::erase_if(items, [&](const Value& item) {
        const Scope pass = {&scope};
        Assign(target, item, pass);
        return !Evaluate(filter, pass);
      });
    }
    Value loop = List(std::move(items), Type::kLoop);
    for (const Value& item : loop.contents->items) {
      const Scope pass = {&scope};
      Store(pass.names, loop_name_, loop);
      Assign(target, item, pass);
      if (Execute(node.children[3], pass, out) == kBreak) break;
      ++loop.integer;
    }
  }

  void Assign(const Node& target, const Value& value, const Scope& scope) {
    if (target.kind == kName) return Store(scope.names, target.value, value);
    if (target.value.view() == ".") {
      const Value object = Evaluate(target.children[0], scope);
      if (object.type != Type::kNamespace) Misused(object, "changed");
      return Store(object, target.children[1].value, value);
    }
    const std::vector<Value> items = Iterate(value);
    if (items.size() != target.children.size()) Misused(value, "unpacked into these names");
    for (size_t i = 0; i < items.size(); ++i) Assign(target.children[i], items[i], scope);
  }

  Value Evaluate(const Node& node, const Scope& scope) {
    const Frame frame(*this, node);
    const std::vector<Node>& children = node.children;
    switch (node.kind) {
      case kName:
        for (const Scope* at = &scope; at != nullptr; at = at->outer) {
          if (const Value* value = Find(at->names, node.value)) return *value;
        }
        return {.contents = node.value.contents};
      case kBuiltin:
        return CallBuiltin(node, scope);
      case kCall:
        return CallMacro(node, scope);
      case kAnd:
      case kOr: {
        const Value left = Evaluate(children[0], scope);
        return bool{left} == (node.kind == kOr) ? left : Evaluate(children[1], scope);
      }
      case kConditional:
        return Evaluate(children[Evaluate(children[0], scope) ? 1 : 2], scope);
      case kCapture: {
        Text out;
        Execute(children[0], {&scope}, out);
        return String(std::move(out));
      }
      default:
        return node.value;
    }
  }

  Value CallBuiltin(const Node& call, const Scope& scope) {
    if (call.builtin == nullptr) {
      Fail(Fault::kUnsupported, "{} is not supported", Quote(call.value.view()));
    }
    std::vector<Value> arguments;
    arguments.reserve(call.children.size());
    for (const Node& child : call.children) arguments.push_back(Evaluate(child, scope));
    line_ = call.line;
    return call.builtin->call({arguments});
  }

  // A macro sees the template's top level, and not its caller's names.
  Value CallMacro(const Node& call, const Scope& scope) {
    const Value callee = Evaluate(call.children[0], scope);
    if (callee.type != Type::kMacro) Misused(callee, "called");
    const Node& macro = *macros_[callee.integer];
    const auto parameters = std::span(macro.children).first(macro.children.size() - 1);
    const Scope inner = {&top_};
    for (size_t i = 0; i + 1 < call.children.size(); ++i) {
      const Node& argument = call.children[i + 1];
      const bool is_named = argument.kind == kKeyword;
      const auto is_it = [&](const Node& p) { return Equal(p.value, argument.value); };
      if (is_named ? std::ranges::none_of(parameters, is_it) : i >= parameters.size()) {
        Fail(Fault::kUnsupported, "{} does not take these arguments", Quote(macro.value.view()));
      }
      Store(inner.names, (is_named ? argument : parameters[i]).value,
            Evaluate(is_named ? argument.children[0] : argument, scope));
    }
    for (const Node& parameter : parameters) {
      if (Find(inner.names, parameter.value) != nullptr) continue;
      Store(inner.names, parameter.value, Evaluate(parameter.children[0], inner));
    }
    return Evaluate(macro.children.back(), inner);
  }

  const Scope top_;
  const Value loop_name_ = Trusted("loop");
  std::vector<const Node*> macros_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

Text Render(const Node& block, const Value& variables, int64_t unix_seconds) {
  const Scope functions = {nullptr};
  for (const char* name : {"dict", "namespace", "raise_exception", "range", "strftime_now"}) {
    Store(functions.names, Trusted(name), {Type::kFunction, unix_seconds});
  }
  const Scope globals = {&functions, variables};
  const StepLimit limit(kSteps + kStepsForEachByte * SizeOf(variables));
  return Interpreter(globals).Run(block);
}

}  // namespace ullm::jinja
