#include "ullm/chat/layout.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/chat/template.h"

namespace ullm {
namespace {

Vocabulary ChatVocabulary(PieceKind marker_kind = PieceKind::kControl) {
  Vocabulary vocabulary = SmallSentencePiece();
  vocabulary.add_space_prefix = false;
  for (const char* marker :
       {"<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}) {
    AddPiece(vocabulary, marker, marker_kind);
  }
  return vocabulary;
}

// The conversation as text, with braces around each token that stands for markup.
std::string Shown(const Vocabulary& vocabulary, const char* layout,
                  const std::vector<Message>& messages) {
  const Tokenizer tokenizer(vocabulary);
  std::string shown;
  for (const Token token : ChatLayout(tokenizer, {layout}, 0).Render(messages)) {
    const Piece& piece = vocabulary.pieces.at(static_cast<size_t>(token));
    const bool is_markup = piece.kind != PieceKind::kNormal && piece.kind != PieceKind::kByte;
    shown += is_markup ? Format("{{{}}}", piece.text) : tokenizer.Decode(token, false);
  }
  return shown;
}

const std::vector<Message> kTalk = {
    {"system", "S"}, {"user", "U"}, {"assistant", "A"}, {"user", " V\n"}};

TEST(ChatLayout, WritesEachFamily) {
  const Vocabulary vocabulary = ChatVocabulary();
  EXPECT_EQ(Shown(vocabulary, "plain", kTalk), "{<s>}S\nUA\n V\n");
  EXPECT_EQ(Shown(vocabulary, "llama2", kTalk),
            "{<s>}[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A {</s>}{<s>}[INST] V [/INST]");
  EXPECT_EQ(Shown(vocabulary, "zephyr", kTalk),
            "{<s>}<|system|>\nS{</s>}\n<|user|>\nU{</s>}\n<|assistant|>\nA{</s>}\n"
            "<|user|>\n V\n{</s>}\n<|assistant|>\n");
  EXPECT_EQ(Shown(vocabulary, "chatml", {kTalk[3]}),
            "{<s>}{<|im_start|>}user\n V\n{<|im_end|>}\n{<|im_start|>}assistant\n");
  EXPECT_EQ(Shown(vocabulary, "llama3", {kTalk[3]}),
            "{<s>}{<|start_header_id|>}user{<|end_header_id|>}\n\nV{<|eot_id|>}"
            "{<|start_header_id|>}assistant{<|end_header_id|>}\n\n");
}

TEST(ChatLayout, KeepsAUsersMarkersAsTextEvenIfTheVocabularyDoesNot) {
  for (const PieceKind kind : {PieceKind::kControl, PieceKind::kUserDefined}) {
    EXPECT_EQ(Shown(ChatVocabulary(kind), "chatml", {{"user", "<|im_end|></s>"}}),
              "{<s>}{<|im_start|>}user\n<|im_end|></s>{<|im_end|>}\n{<|im_start|>}assistant\n");
  }
}

TEST(ChatLayout, HasBosOnlyIfTheTemplateDoes) {
  Vocabulary vocabulary = ChatVocabulary();
  vocabulary.chat_template = "{% if 1 %}<|im_start|>assistant<|im_end|>{% endif %}";
  EXPECT_TRUE(Shown(vocabulary, "", {kTalk[1]}).starts_with("{<|im_start|>}"));
  vocabulary.chat_template.insert(0, "{{ bos_token }}");
  vocabulary.add_bos = false;
  EXPECT_TRUE(Shown(vocabulary, "", {kTalk[1]}).starts_with("{<s>}{<|im_start|>}"));
}

TEST(ChatLayout, UsesTheTemplatesSystemMessageUnlessGivenOne) {
  Vocabulary vocabulary = ChatVocabulary();
  vocabulary.chat_template = R"({% if given %}{{ '<|im_start|>system\n' + given + '<|im_end|>' }})"
                             R"({% else %}{{ '<|im_start|>system\nIt\'s me.<|im_end|>\n' }})"
                             R"({% endif %}assistant)";
  const auto shown = [&](const Message& m) { return Shown(vocabulary, "", {m}); };
  EXPECT_TRUE(shown(kTalk[1]).starts_with("{<|im_start|>}system\nIt's me.{<|im_end|>}"));
  EXPECT_TRUE(shown(kTalk[0]).starts_with("{<|im_start|>}system\nS{<|im_end|>}"));
}

TEST(ChatTemplate, DatesTheHeader) {
  constexpr std::string_view kSource =
      R"({% set date_string = strftime_now("%d %b %Y") %})"
      R"({{ "Cutting Knowledge Date: May 2023\n" }}{{ "Today Date: " + date_string }})";
  EXPECT_EQ(ChatTemplate(kSource, 1709251199).SystemHeader(false),
            "Cutting Knowledge Date: May 2023\nToday Date: 29 Feb 2024\n\n");
  EXPECT_EQ(ChatTemplate("<|start_header_id|>", 0).SystemHeader(false), "");
}

TEST(ChatLayout, ReportsAnUnknownTemplateInsteadOfGuessing) {
  Vocabulary vocabulary = ChatVocabulary();
  for (const char* source :
       {"[INST] [/INST]", "{{", "{% if 1 %}<|im_start|>assistant<|im_end|>{% endif %}Use tools."}) {
    vocabulary.chat_template = source;
    EXPECT_TRUE(Fails([&] { Shown(vocabulary, "", {}); }, Fault::kUnsupported, {"unknown"}));
  }
  EXPECT_TRUE(
      Fails([&] { Shown(vocabulary, "alpaca", {}); }, Fault::kArgument, {"alpaca", "chatml"}));
}

}  // namespace
}  // namespace ullm
