// What ullm learns from a model's Jinja template, which it reads but does not run.
#ifndef ULLM_CHAT_OLD_TEMPLATE_H_
#define ULLM_CHAT_OLD_TEMPLATE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ullm::inline old {

enum class Layout : uint8_t {
  kPlain,  // No roles: the model continues the text.
  kLlama2,
  kChatMl,
  kZephyr,
  kLlama3,
};

std::string_view NameOf(Layout layout);
std::optional<Layout> LayoutNamed(std::string_view name);
std::string LayoutNames();  // "plain, llama2, ...", for help and errors.

// The layout that a template writes: kPlain if it is empty, and nothing if it is unknown.
std::optional<Layout> DetectLayout(std::string_view chat_template);

// What the template puts in place of a missing system message. Often empty.
std::string DefaultSystemMessage(std::string_view chat_template);

// What Llama 3.1 and later put before any system message; empty for other models.
std::string DatedHeader(std::string_view chat_template, uint64_t unix_seconds);

}  // namespace ullm::inline old

#endif  // ULLM_CHAT_OLD_TEMPLATE_H_
