// From a template's source to a tree of nodes.

#include <algorithm>
#include <charconv>
#include <set>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/jinja/jinja.h"

namespace ullm::jinja {
namespace {

using enum Node::Kind;

constexpr int kMaxNesting = 40;  // Of brackets and blocks.
constexpr int kMaxHeight = 256;  // Of the tree, where each term of a sum adds one.

// Binary operators, from the loosest. `not` has a level to itself.
constexpr std::string_view kOperators[][8] = {{"or"},
                                              {"and"},
                                              {},
                                              {"==", "!=", "<=", ">=", "<", ">", "in", "not"},
                                              {"+", "-"},
                                              {"~"},
                                              {"*", "//", "/", "%"}};
constexpr size_t kNotLevel = 2;
constexpr size_t kComparisonLevel = 3;

bool IsWordByte(char c) { return IsDigit(c) || c == '_' || IsLetter(c); }

// Recursive descent on the characters. Within a tag, `rest_` never starts with white space.
class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Node Template() {
    Node block = Block();
    if (in_tag_) Unexpected();
    return block;
  }

 private:
  // Characters and words.

  template <class... Args>
  [[noreturn]] void Refuse(fmt::format_string<const Args&...> format, const Args&... arguments) {
    Fail(Fault::kUnsupported, "line {}: {}", line_, Format(format, arguments...));
  }

  [[noreturn]] void Unexpected() {
    if (rest_.empty()) Refuse("it ends inside a tag or a block");
    Refuse("{} is unexpected or not supported",
           Quote(Word().empty() ? rest_.substr(0, 2) : Word()));
  }

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) starts_line_ = taken.back() == '\n';
    return taken;
  }

  void SkipSpace() {
    while (!rest_.empty() && IsSpace(FirstCharacter(rest_).code)) Take(FirstCharacter(rest_).size);
  }

  char Peek(size_t at = 0) const { return at < rest_.size() ? rest_[at] : '\0'; }

  std::string_view Word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, IsWordByte)};
  }

  bool AtTagEnd() const {
    const std::string_view end = rest_.substr(Peek() == '-' || Peek() == '+' ? 1 : 0);
    return end.starts_with("%}") || end.starts_with("}}");
  }

  bool Accept(std::string_view token) {
    if (IsWordByte(token[0]) ? Word() != token : !rest_.starts_with(token)) return false;
    Take(token.size());
    SkipSpace();
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Unexpected();
  }

  Value Name() {
    const std::string_view name = Word();
    if (name.empty() || IsDigit(name[0])) Unexpected();
    Accept(name);
    return Trusted(name);
  }

  // Nodes.

  template <class... Children>
  Node Make(Node::Kind kind, Value value = {}, Children... children) {
    Node node = {kind, line_, std::move(value)};
    (Adopt(node, std::move(children)), ...);
    return node;
  }

  template <class... Children>
  Node Operation(std::string_view name, Children... children) {
    Node node = Make(kBuiltin, Trusted(name), std::move(children)...);
    node.builtin = FindBuiltin(name);
    return node;
  }

  void Adopt(Node& parent, Node child) {
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.height > kMaxHeight) Refuse("it is nested too deeply");
    parent.children.push_back(std::move(child));
  }

  template <class Rule>
  Node Nested(const Rule& rule) {
    if (++nesting_ > kMaxNesting) Refuse("it is nested too deeply");
    Node node = rule();
    --nesting_;
    return node;
  }

  // Statements.

  // Ends at the end of the source, or inside the first tag that does not begin a statement.
  Node Block() {
    Node block = Make(kBlock);
    for (char tag; (tag = TextUntilTag(block)) != '\0';) {
      if (tag == '#') {
        const size_t end = rest_.find("#}");
        if (end == std::string_view::npos) Refuse("a comment is not closed");
        Take(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
        CloseTag("#}");
        continue;
      }
      SkipSpace();
      if (tag == '%' && (Word().starts_with("end") || Word() == "elif" || Word() == "else")) break;
      Adopt(block, tag == '%' ? Nested([&] { return Statement(); }) : Tuple());
      CloseTag(tag == '%' ? "%}" : "}}");
    }
    return block;
  }

  // Adds the text to `block`, and opens the tag. Returns its second character, or 0 at the end.
  char TextUntilTag(Node& block) {
    size_t size = 0;
    const auto is_tag = [](char c) { return c == '{' || c == '%' || c == '#'; };
    while (size < rest_.size() && (rest_[size] != '{' || !is_tag(Peek(size + 1)))) ++size;
    const char tag = Peek(size + 1);
    const char sign = Peek(size + 2);
    const size_t last_line = rest_.substr(0, size).rfind('\n') + 1;
    const bool may_be_indented = (tag == '%' || tag == '#') && (last_line > 0 || starts_line_);
    Text text(Take(size), true);
    if (sign == '-') {
      text = Strip(text, Ends::kRight);
    } else if (sign != '+' && may_be_indented && Strip(text, Ends::kRight).size() <= last_line) {
      text = text.Slice(0, last_line);
    }
    if (text.size() != 0) Adopt(block, Make(kLiteral, String(std::move(text))));
    Take(sign == '-' || sign == '+' ? 3 : 2);
    in_tag_ = tag != '\0';
    return tag;
  }

  void CloseTag(std::string_view close) {
    const char sign = Peek() == '-' || Peek() == '+' ? Take(1)[0] : '\0';
    if (!rest_.starts_with(close)) Unexpected();
    Take(close.size());
    if (sign == '-') SkipSpace();
    if (sign == '\0' && close != "}}" && Peek() == '\n') Take(1);
  }

  // The rest of a statement's tag, and the block after it.
  Node Body(std::string_view end = "") {
    CloseTag("%}");
    Node block = Block();
    if (!end.empty()) Expect(end);
    return block;
  }

  Node Capture(std::string_view end) {
    const bool in_loop = std::exchange(in_loop_, false);
    Node capture = Make(kCapture, {}, Body(end));
    in_loop_ = in_loop;
    return capture;
  }

  Node Statement() {
    if (Accept("if")) return If();
    if (Accept("for")) return For();
    if (Accept("set")) return Set();
    if (Accept("macro")) return Macro();
    if (Accept("generation")) return Capture("endgeneration");
    if (in_loop_ && Accept("break")) return Make(kBreak);
    if (in_loop_ && Accept("continue")) return Make(kContinue);
    Expect("filter");
    const std::string name = Format("|{}", Name().view());
    return Operation(name, Capture("endfilter"));
  }

  Node If() {
    Node node = Make(kIf);
    do {
      Adopt(node, Tuple());
      Adopt(node, Body());
    } while (Accept("elif"));
    if (Accept("else")) {
      Adopt(node, Make(kLiteral, Bool(true)));
      Adopt(node, Body());
    }
    Expect("endif");
    return node;
  }

  Node For() {
    Node node = Make(kFor, {}, Target());
    Expect("in");
    Adopt(node, Binary());
    Adopt(node, Accept("if") ? Expression() : Make(kLiteral, Bool(true)));
    const bool in_loop = std::exchange(in_loop_, true);
    Adopt(node, Body("endfor"));
    in_loop_ = in_loop;
    return node;
  }

  Node Set() {
    Node node = Make(kSet, {}, Target());
    Adopt(node, Accept("=") ? Tuple() : Capture("endset"));
    return node;
  }

  // A name, a member of a namespace, or a tuple of names.
  Node Target() {
    const bool in_brackets = Accept("(");
    Node target = Make(kName, Name());
    if (Accept(".")) return Operation(".", std::move(target), Make(kLiteral, Name()));
    if (Peek() == ',') target = Operation("(,)", std::move(target));
    while (Accept(",")) Adopt(target, Make(kName, Name()));
    if (in_brackets) Expect(")");
    return target;
  }

  Node Macro() {
    macros_.insert(Word());
    Node node = Make(kDefinition, Name());
    Expect("(");
    CommaList(")", [&] {
      Value name = Name();
      Adopt(node, Make(kKeyword, std::move(name), Accept("=") ? Expression() : Make(kLiteral)));
    });
    Adopt(node, Capture("endmacro"));
    return node;
  }

  // Expressions.

  template <class ParseOne>
  void CommaList(std::string_view close, const ParseOne& parse_one) {
    while (!Accept(close)) {
      parse_one();
      if (!Accept(",")) return Expect(close);
    }
  }

  Node Tuple() {
    Node node = Expression();
    if (Peek() == ',') node = Operation("(,)", std::move(node));
    while (Accept(",") && Peek() != ')' && !AtTagEnd()) Adopt(node, Expression());
    return node;
  }

  Node Expression() {
    return Nested([&] {
      Node node = Binary();
      while (Accept("if")) {
        node = Make(kConditional, {}, Binary(), std::move(node));
        Adopt(node, Accept("else") ? Expression() : Make(kLiteral));
      }
      return node;
    });
  }

  Node Binary(size_t level = 0) {
    if (level == std::size(kOperators)) return Filters(Unary());
    if (level == kNotLevel && Accept("not")) {
      return Operation("not", Nested([&] { return Binary(level); }));
    }
    Node left = Binary(level + 1);
    while (!AtTagEnd()) {
      const auto found = [&](std::string_view op) { return !op.empty() && Accept(op); };
      const std::string_view* op = std::ranges::find_if(kOperators[level], found);
      if (op == std::end(kOperators[level])) break;
      if (*op == "not") Expect("in");
      left = level < kNotLevel ? Make(*op == "or" ? kOr : kAnd, {}, std::move(left))
                               : Operation(*op == "not" ? "in" : *op, std::move(left));
      Adopt(left, Binary(level + 1));
      if (*op == "not") left = Operation("not", std::move(left));
      if (level == kComparisonLevel) break;  // So a < b < c is refused.
    }
    return left;
  }

  Node Unary() {
    if (!Accept("-")) return Postfix(Primary());
    return Operation("-", Make(kLiteral, Int(0)), Nested([&] { return Unary(); }));
  }

  Node Filters(Node node) {
    while (true) {
      if (Accept("|")) {
        node = Call(Operation(Format("|{}", Name().view()), std::move(node)));
      } else if (Accept("is")) {
        const bool negated = Accept("not");
        node = Operation(Format("is {}", Name().view()), std::move(node));
        const bool has_argument = node.builtin != nullptr && !node.builtin->parameters.empty();
        if (has_argument && Peek() != '(') Adopt(node, Postfix(Primary()));
        node = Call(std::move(node));
        if (negated) node = Operation("not", std::move(node));
      } else {
        return node;
      }
    }
  }

  Node Postfix(Node node) {
    while (true) {
      if (Accept("[")) {
        node = Subscript(std::move(node));
      } else if (Peek() == '(') {
        const bool is_builtin = node.kind == kName && FindBuiltin(node.value.view()) != nullptr &&
                                !macros_.contains(node.value.view());
        const Value name = node.value;
        node = Call(is_builtin ? Operation(name.view(), std::move(node))
                               : Make(kCall, {}, std::move(node)));
      } else if (!Accept(".")) {
        return node;
      } else if (IsDigit(Peek())) {
        node = Operation("[]", std::move(node), Number(/*may_be_float=*/false));
      } else if (const Value name = Name(); Peek() == '(') {
        node = Call(Operation(Format(".{}", name.view()), std::move(node)));
      } else {
        node = Operation(".", std::move(node), Make(kLiteral, name));
      }
    }
  }

  Node Subscript(Node object) {
    const auto bound = [&] {
      return Peek() == ':' || Peek() == ']' ? Make(kLiteral, None()) : Expression();
    };
    Node first = bound();
    Node node = Operation(Peek() == ':' ? "[:]" : "[]", std::move(object), std::move(first));
    while (node.children.size() < 4 && Accept(":")) Adopt(node, bound());
    Expect("]");
    return node;
  }

  // Adds the arguments in brackets, if there are any.
  Node Call(Node call) {
    if (!Accept("(")) return call;
    CommaList(")", [&] {
      const size_t next = rest_.find_first_not_of(" \t\n", Word().size());
      Value keyword;
      if (Peek(next) == '=' && Peek(next + 1) != '=') {
        keyword = Name();
        Expect("=");
      }
      AddArgument(call, keyword, Expression());
    });
    return call;
  }

  // A builtin's keywords are put in their places here, and a macro's when it is called.
  void AddArgument(Node& call, const Value& keyword, Node argument) {
    if (call.builtin == nullptr) {
      return Adopt(call,
                   keyword ? Make(kKeyword, keyword, std::move(argument)) : std::move(argument));
    }
    const std::string parameters = Format(" {}", call.builtin->parameters);
    if (parameters == (keyword ? " **" : " *")) {
      if (keyword) Adopt(call, Make(kLiteral, keyword));
      return Adopt(call, std::move(argument));
    }
    const size_t end =
        keyword ? parameters.find(Format(" {} ", keyword.view())) : std::string::npos;
    const size_t before = std::ranges::count(parameters.substr(0, end), ' ');
    const size_t place = keyword ? before + 1 : call.children.size();
    if (keyword ? end == std::string::npos : place >= before) {
      call.value = Trusted(Format("{} with these arguments", call.value.view()));
      call.builtin = nullptr;
      return;
    }
    while (call.children.size() < place) Adopt(call, Make(kLiteral, None()));
    Adopt(call, std::move(argument));
    if (call.children.size() > place + 1) {
      call.children[place] = std::move(call.children.back());
      call.children.pop_back();
    }
  }

  Node Primary() {
    if (Peek() == '"' || Peek() == '\'') return StringLiteral();
    if (IsDigit(Peek())) return Number(/*may_be_float=*/true);
    if (Accept("true") || Accept("True")) return Make(kLiteral, Bool(true));
    if (Accept("false") || Accept("False")) return Make(kLiteral, Bool(false));
    if (Accept("none") || Accept("None")) return Make(kLiteral, None());
    if (Accept("(")) {
      Node node = Peek() == ')' ? Operation("(,)") : Tuple();
      Expect(")");
      return node;
    }
    const bool is_dict = Accept("{");
    if (!is_dict && !Accept("[")) return Make(kName, Name());
    Node node = Operation(is_dict ? "{:}" : "[,]");
    CommaList(is_dict ? "}" : "]", [&] {
      Adopt(node, Expression());
      if (!is_dict) return;
      Expect(":");
      Adopt(node, Expression());
    });
    return node;
  }

  Node Number(bool may_be_float) {
    Value number = Int(0);
    auto parsed = std::from_chars(rest_.begin(), rest_.end(), number.integer);
    const size_t size = parsed.ptr - rest_.begin();
    if (may_be_float && ((Peek(size) == '.' && IsDigit(Peek(size + 1))) || Peek(size) == 'e')) {
      number = Float(0);
      parsed = std::from_chars(rest_.begin(), rest_.end(), number.real);
    }
    if (parsed.ec != std::errc()) Refuse("a number is too large");
    Take(parsed.ptr - rest_.begin());
    SkipSpace();
    return Make(kLiteral, number);
  }

  // Literals that follow each other are one string.
  Node StringLiteral() {
    std::string text;
    while (Peek() == '"' || Peek() == '\'') {
      const std::string_view quote = Take(1);
      while (!Accept(quote)) {
        if (rest_.empty()) Unexpected();
        Peek() == '\\' ? TakeEscape(text) : text.push_back(Take(1)[0]);
      }
    }
    return Make(kLiteral, Trusted(text));
  }

  void TakeEscape(std::string& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    const char letter = Peek(1);
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (IsDigit(letter) || letter == 'N') Unexpected();
    const std::string_view escape = Take(2);
    if (const size_t at = kLetters.find(letter); at != std::string_view::npos) {
      text += "\\'\"\a\b\f\n\r\t\v"[at];
    } else if (digits != 0) {
      const uint32_t code = ParseNumber<uint32_t>(Take(digits), 16).value_or(UINT32_MAX);
      if (code > 0x10FFFF || code >> 11 == 0x1B) Refuse("a string has a bad escape");
      AppendUtf8(code, text);
    } else if (letter != '\n') {
      text += escape;
    }
  }

  std::string_view rest_;
  int line_ = 1;
  int nesting_ = 0;
  bool starts_line_ = true;
  bool in_tag_ = false;  // After Block(): a tag ended it, and not the end of the source.
  bool in_loop_ = false;
  std::set<std::string_view> macros_;  // Their names, which hide those of builtins.
};

}  // namespace

// Jinja reads CR LF and CR as LF, and drops one final newline.
Node Parse(std::string_view source) { return Parser(WithPlainLineEnds(source)).Template(); }

}  // namespace ullm::jinja
