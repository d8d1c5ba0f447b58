// What ullm learns from a model's Jinja template, which it reads but does not run.
#ifndef ULLM_CHAT_TEMPLATE_H_
#define ULLM_CHAT_TEMPLATE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ullm {

class ChatTemplate {
 public:
  // Templates that tell the model the date take it from `unix_seconds`, in UTC.
  ChatTemplate(std::string_view source, uint64_t unix_seconds);

  // Whether `text` is in the source, as it would be with no comments, no spaces between the words
  // of a tag, ' for every quote, and the escapes in strings resolved.
  bool Has(std::string_view text) const { return code_.find(text) != std::string::npos; }

  // The strings that are written whatever the conversation: those outside every `if` and `for`.
  const std::vector<std::string>& fixed_text() const { return fixed_text_; }

  // What is put in place of a missing system message. Often empty.
  std::string DefaultSystemMessage(bool thinks) const;

  // What Llama 3.1 and SmolLM3 put before any system message. Empty for other models.
  std::string SystemHeader(bool thinks) const;

 private:
  struct Literal {
    size_t begin;  // In `code_`, with its quotes.
    size_t end;
  };

  void ReadTag(std::string_view& source, int& depth);
  std::string_view TextOf(const Literal& literal) const;
  std::string StartingWith(std::string_view start, size_t skip = 0) const;
  std::string Assigned(std::string_view assignment) const;
  std::string Date(std::string_view format) const;

  uint64_t unix_seconds_;
  std::string code_;
  std::vector<Literal> literals_;
  std::vector<std::string> fixed_text_;
};

}  // namespace ullm

#endif  // ULLM_CHAT_TEMPLATE_H_
