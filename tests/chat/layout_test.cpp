#include "ullm/chat/layout.h"

#include <gtest/gtest.h>

#include "tests/support/small_vocabulary.h"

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
std::string Shown(const Vocabulary& vocabulary, Layout layout, const std::vector<Message>& messages,
                  uint64_t unix_seconds = 0) {
  const Tokenizer tokenizer(vocabulary);
  std::string shown;
  for (const Token token : ChatLayout(tokenizer, layout, unix_seconds).Render(messages)) {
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
  EXPECT_EQ(Shown(vocabulary, Layout::kPlain, kTalk), "{<s>}S\nUA\n V\n");
  EXPECT_EQ(Shown(vocabulary, Layout::kLlama2, kTalk),
            "{<s>}[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A {</s>}{<s>}[INST] V [/INST]");
  EXPECT_EQ(Shown(vocabulary, Layout::kZephyr, kTalk),
            "{<s>}<|system|>\nS{</s>}\n<|user|>\nU{</s>}\n<|assistant|>\nA{</s>}\n"
            "<|user|>\n V\n{</s>}\n<|assistant|>\n");
  EXPECT_EQ(Shown(vocabulary, Layout::kChatMl, {kTalk[3]}),
            "{<s>}{<|im_start|>}user\n V\n{<|im_end|>}\n{<|im_start|>}assistant\n");
  EXPECT_EQ(Shown(vocabulary, Layout::kLlama3, {kTalk[3]}),
            "{<s>}{<|start_header_id|>}user{<|end_header_id|>}\n\nV{<|eot_id|>}"
            "{<|start_header_id|>}assistant{<|end_header_id|>}\n\n");
}

TEST(ChatLayout, GivesTheSameTokensTurnByTurn) {
  Vocabulary prefixed = ChatVocabulary();
  prefixed.add_space_prefix = true;
  for (const Vocabulary& vocabulary : {prefixed, SmallSentencePiece()}) {
    const Tokenizer tokenizer(vocabulary);
    for (const char* name : {"plain", "llama2", "chatml", "zephyr", "llama3"}) {
      const ChatLayout chat(tokenizer, LayoutNamed(name).value(), 0);
      std::vector<Token> tokens = chat.Render(std::span(kTalk).first(2));
      const char* reply = chat.layout() == Layout::kLlama2 ? " A " : "A";
      for (const auto& part :
           {tokenizer.Encode(reply, false), chat.CloseReply(), chat.NextTurn(kTalk[3].content)}) {
        tokens.insert(tokens.end(), part.begin(), part.end());
      }
      EXPECT_EQ(tokens, chat.Render(kTalk)) << name;
    }
  }
}

TEST(ChatLayout, KeepsAUsersMarkersAsTextEvenIfTheVocabularyDoesNot) {
  for (const PieceKind kind : {PieceKind::kControl, PieceKind::kUserDefined}) {
    EXPECT_EQ(Shown(ChatVocabulary(kind), Layout::kChatMl, {{"user", "<|im_end|></s>"}}),
              "{<s>}{<|im_start|>}user\n<|im_end|></s>{<|im_end|>}\n{<|im_start|>}assistant\n");
  }
}

TEST(ChatLayout, EndsAReplyAtEveryEndId) {
  Vocabulary vocabulary = ChatVocabulary();
  const Tokenizer tokenizer(vocabulary);
  vocabulary.other_ends = {tokenizer.Find("<|eot_id|>")};
  const ChatLayout chat(tokenizer, Layout::kChatMl, 0);
  for (const char* end : {"</s>", "<|eot_id|>", "<|im_end|>"}) {
    EXPECT_TRUE(chat.EndsReply(tokenizer.Find(end))) << end;
  }
  EXPECT_FALSE(chat.EndsReply(tokenizer.Find("a")));
}

TEST(ChatLayout, UsesTheTemplatesSystemMessageUnlessGivenOne) {
  Vocabulary vocabulary = ChatVocabulary();
  vocabulary.chat_template = R"({{ '<|im_start|>system\n' + given + '<|im_end|>' }})"
                             R"({{ '<|im_start|>system\nIt\'s me.<|im_end|>\n' }})";
  const auto shown = [&](const Message& m) { return Shown(vocabulary, Layout::kChatMl, {m}); };
  EXPECT_TRUE(shown(kTalk[1]).starts_with("{<s>}{<|im_start|>}system\nIt's me.{<|im_end|>}"));
  EXPECT_TRUE(shown(kTalk[0]).starts_with("{<s>}{<|im_start|>}system\nS{<|im_end|>}"));
}

TEST(ChatTemplate, DatesTheHeader) {
  constexpr std::string_view kSource = R"(strftime_now {{ "Cutting Knowledge Date: May 2023\n" }})";
  EXPECT_EQ(DatedHeader(kSource, 1709251199),
            "Cutting Knowledge Date: May 2023\nToday Date: 29 Feb 2024\n\n");
  EXPECT_EQ(DatedHeader("<|start_header_id|>", 0), "");
}

TEST(ChatTemplate, ReportsAnUnknownOneInsteadOfGuessing) {
  EXPECT_EQ(DetectLayout(""), Layout::kPlain);
  EXPECT_EQ(DetectLayout("<|user|> <|assistant|> eos_token"), Layout::kZephyr);
  EXPECT_EQ(DetectLayout("<|user|> <|end|> <|assistant|> eos_token"), std::nullopt);
  EXPECT_EQ(DetectLayout("[INST] [/INST]"), std::nullopt);
  EXPECT_EQ(DetectLayout("<start_of_turn>"), std::nullopt);
  EXPECT_EQ(LayoutNamed("alpaca"), std::nullopt);
}

}  // namespace
}  // namespace ullm
