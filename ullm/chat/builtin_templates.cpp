// The templates that --template names, for models whose files have none or a wrong one.

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/template.h"

namespace ullm {
namespace {

// Each is kDefaults, its own settings, and kTurns. `turn` stands around a message, with ROLE for
// the role, unless `marks` has something else for that role. The system message is inside the
// user's turn if `system_in` is 'first' or 'last'.
constexpr std::string_view kDefaults = R"(
{%- set turn, marks = ('<|im_start|>ROLE\n', '<|im_end|>\n'), {} %}
{%- set needs_bos, system_in, trimmed, opening = false, none, [], '' %}
{%- macro text(m) %}{{ m.content|trim if m.role in trimmed else m.content }}{% endmacro %})";

constexpr std::string_view kTurns = R"(
{%- macro mark(role, side) %}{{ marks.get(role, turn)[side]|replace('ROLE', role) }}{% endmacro %}
{%- macro write(m) %}{{ mark(m.role, 0) ~ text(m) ~ mark(m.role, 1) }}{% endmacro %}
{%- set markup = mark('user', 0) ~ mark('user', 1) %}
{{- bos_token if bos_token and (needs_bos or ullm_adds_bos) and bos_token not in markup }}
{%- for message in messages if message.role != 'system' or text(message) %}
  {%- if message.role == 'user' and {'first': loop.index == 2, 'last': loop.last}[system_in] %}
    {{- mark('user', 0) }}
    {{- write(messages[0]) if messages[0].role == 'system' and messages[0].content }}
    {{- text(message) ~ mark('user', 1) }}
  {%- elif message.role != 'system' or not system_in %}
    {{- write(message) }}
  {%- endif %}
{%- endfor %}
{{- mark('assistant', 0).rstrip(' ') ~ opening if add_generation_prompt }})";

constexpr std::pair<std::string_view, std::string_view> kSettings[] = {
    {"plain", R"({% set turn, marks = ('', '\n'), {'user': ('', '')} %})"},
    {"smollm3", R"(
{%- set opening = '' if enable_thinking else '<think>\n\n</think>\n' %}
{%- set marks = {'system': (turn[0], '\n\n' ~ turn[1]), 'assistant': (turn[0] ~ opening, turn[1])} %}
{%- set opening = '' %}
{%- macro text(m) %}
  {{- {'system': m.content.rstrip(), 'assistant': m.content.lstrip('\n')}.get(m.role, m.content) }}
{%- endmacro %})"},
    {"qwen3", R"({% set opening = '' if enable_thinking else '<think>\n\n</think>\n\n' %})"},
    {"phi4", R"({% set turn = '<|im_start|>ROLE<|im_sep|>', '<|im_end|>' %})"},
    {"chatml", ""},
    {"llama3", R"(
{%- set turn = '<|start_header_id|>ROLE<|end_header_id|>\n\n', '<|eot_id|>' %}
{%- set needs_bos, trimmed = true, ['system', 'user', 'assistant'] %})"},
    {"granite", R"({% set turn = '<|start_of_role|>ROLE<|end_of_role|>', '<|end_of_text|>\n' %})"},
    {"gemma", R"(
{%- set turn = '<start_of_turn>ROLE\n', '<end_of_turn>\n' %}
{%- set marks = {'system': ('', '\n\n'), 'assistant': ('<start_of_turn>model\n', turn[1])} %}
{%- set needs_bos, system_in, trimmed = true, 'first', ['user', 'assistant'] %})"},
    {"phi3", R"({% set turn = '<|ROLE|>\n', '<|end|>\n' %})"},
    {"zephyr", R"({% set turn = '<|ROLE|>\n', eos_token ~ '\n' %})"},
    {"llama2", R"(
{%- set turn = bos_token ~ '[INST] ', ' [/INST]' %}
{%- set marks = {'system': ('<<SYS>>\n', '\n<</SYS>>\n\n'), 'assistant': (' ', ' ' ~ eos_token)} %}
{%- set system_in, trimmed = 'first', ['user', 'assistant'] %})"},
    {"mistral-v7", R"(
{%- set needs_bos, turn = true, ('[INST] ', '[/INST]') %}
{%- set marks = {'system': ('[SYSTEM_PROMPT] ', '[/SYSTEM_PROMPT]'), 'assistant': (' ', eos_token)} %})"},
    {"mistral-v3", R"(
{%- set needs_bos, system_in, trimmed, turn = true, 'last', ['assistant'], ('[INST] ', '[/INST]') %}
{%- set marks = {'system': ('', '\n\n'), 'assistant': (' ', eos_token)} %})"},
    {"mistral-tekken", R"(
{%- set needs_bos, system_in, turn = true, 'last', ('[INST]', '[/INST]') %}
{%- set marks = {'system': ('', '\n\n'), 'assistant': ('', eos_token)} %})"},
    {"mistral", R"(
{%- set needs_bos, system_in, turn = true, 'first', (' [INST] ', ' [/INST]') %}
{%- set marks = {'system': ('', '\n\n'), 'assistant': (' ', eos_token)} %})"},
};

}  // namespace

std::string ReadTemplate(const std::string& name_or_path) {
  for (const auto& [name, settings] : kSettings) {
    if (name == name_or_path) return Format("{}{}{}", kDefaults, settings, kTurns);
  }
  if (!Exists(name_or_path)) {
    Fail(Fault::kArgument, "there is no template {}; give one of {}, or a Jinja file",
         Quote(name_or_path), Joined(kSettings, ", ", [](const auto& each) { return each.first; }));
  }
  const auto file = LoadFile(name_or_path);
  return InFile(name_or_path, [&] {
    const bool may_be_one =
        file.bytes.size() <= kMaxTemplateBytes && !name_or_path.ends_with(".json");
    std::string source = may_be_one ? DecodeText(file.bytes).text : "";
    if (source.find("messages") == std::string::npos) {
      Fail(Fault::kMalformed, "it is not a chat template, which is Jinja that writes `messages`");
    }
    jinja::Parse(source);
    return source;
  });
}

}  // namespace ullm
