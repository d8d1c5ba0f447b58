// Text as HTML. All of it is escaped, so the only elements are those that are written here.

#ifndef TOOLS_SERVER_MARKDOWN_H_
#define TOOLS_SERVER_MARKDOWN_H_

#include <string>
#include <string_view>
#include <vector>

namespace ullm::server {

// For an element's content, or an attribute in double quotes.
std::string Escape(std::string_view text);

// Keeps the lines and the indentation of `text`, which follows the character `last`.
std::string Paragraphs(std::string_view text, char last = '\n');

// Code blocks, lists, headings, emphasis and code spans, for a text that arrives in pieces. Text is
// held back only until its meaning is known, and the result does not depend on how it is split.
class Markdown {
 public:
  std::string Push(std::string_view text);
  std::string Finish();

 private:
  struct List {
    size_t indent;
    std::string_view tag;
  };

  bool BeginLine(std::string_view& line, bool is_whole);
  void CloseLists(size_t indent);
  void Inline(std::string_view& text, bool is_whole);

  std::string pending_;
  std::string html_;
  std::vector<List> lists_;
  std::string fence_;  // The line that opened the current code block, up to its last backtick.
  size_t breaks_ = 0;  // Newlines that become <br> if ordinary text follows.
  bool in_line_ = false;
  bool in_heading_ = false;
  char last_ = '\n';
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_MARKDOWN_H_
