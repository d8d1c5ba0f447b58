#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"
#include "ullm/chat/request.h"
#include "ullm/chat/template.h"

namespace ullm {
namespace {

// In ChatML a reply follows a newline, so this model's every reply is `reply`.
struct Chat {
  explicit Chat(size_t context = 512, const std::string& reply = "OK!",
                Token end = ChainModel::kTurnEnd, uint64_t cache_memory = 0)
      : chain(ChainModel::Spelling("\n" + reply, end)),
        engine(chain.loaded(), OneThread(context), {}, cache_memory) {}

  Outcome Say(std::string_view text, std::string_view document = "") {
    Request next = request;
    next.messages.push_back({"user", Format("{}{}", document, text), document.size()});
    Outcome outcome = Generate(engine, next);
    request = next;
    request.messages.push_back({"assistant", outcome.text});
    return outcome;
  }

  void Drop(size_t messages) { request.messages.resize(request.messages.size() - messages); }
  std::string Context() const { return chain.Spell(engine.cache().tokens()); }

  // Reads what the next prompt will begin with, as a terminal does while the user types.
  size_t ReadAhead(const std::string& start = "") {
    Request next = request;
    next.messages.push_back({"user", start});
    const auto tokens = engine.PromptStart(next).tokens;
    size_t slices = 1;
    while (engine.ReadAhead(tokens, 8) > 0) ++slices;
    return slices;
  }

  ChainModel chain;
  Engine engine;
  Request request = {.chat = {ReadTemplate("chatml")}, .sampling = {.temperature = 0}};
};

std::string Told(std::string_view system) {
  return Format("<|im_start|>system\n{}<|im_end|>\n", system);
}

std::string OpenTurn(std::string_view user, std::string_view reply = "OK!") {
  return Format("<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n{}", user, reply);
}

std::string Turn(std::string_view user, std::string_view reply = "OK!") {
  return OpenTurn(user, reply) + "<|im_end|>\n";
}

// The markers are a token each, and so is every other byte.
constexpr size_t kTurnOverhead = 21;

TEST(Conversation, EvaluatesOnlyATurnsNewTokens) {
  for (const Token end : {ChainModel::kTurnEnd, ChainModel::kEos}) {
    Chat chat(512, "OK!", end);
    EXPECT_EQ(chat.Say("one").text, "OK!");
    const Outcome second = chat.Say("two");
    EXPECT_EQ(second.text, "OK!");
    EXPECT_EQ(second.prompt.tokens, kTurnOverhead + 3);
    EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("two"));
  }
}

TEST(Conversation, IsCutAsIfNoOtherHadComeBefore) {
  std::mt19937 random(5);
  Chat chat(256);
  std::set<size_t> cuts;
  for (int turn = 0; turn < 40; ++turn) {
    // An old message changes, so the length that was counted for it is wrong.
    std::vector<Message>& messages = chat.request.messages;
    if (turn > 0) messages[random() % messages.size()].content.assign(random() % 40, 'a');
    Request fresh = chat.request;
    fresh.messages.push_back({"user", "more"});
    const size_t expected = Prompt(chat.chain.tokenizer(), fresh, 256).forgotten_turns;
    EXPECT_EQ(chat.Say("more").forgotten_turns, expected) << turn;
    cuts.insert(expected);
  }
  EXPECT_GT(cuts.size(), 5);
}

TEST(Conversation, LeavesNoCountsInAnothers) {
  Chat chat;
  TokenCounts counts;
  chat.request.messages.assign(5, {"user", "one"});
  Prompt(chat.chain.tokenizer(), chat.request, 512, 0, &counts);
  chat.request.messages.assign(2, {"user", "four"});
  Prompt(chat.chain.tokenizer(), chat.request, 512, 0, &counts);
  EXPECT_EQ(counts, TokenCounts(2, {"four", 4}));
}

TEST(Conversation, ReadsNothingTwiceAfterATurnIsTakenBack) {
  Chat chat;
  chat.Say("one");
  chat.Say("two");
  chat.Drop(2);
  EXPECT_EQ(chat.Say("two").prompt.tokens, 1);
  chat.Drop(2);
  EXPECT_LT(chat.Say("six").prompt.tokens, kTurnOverhead);
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("six"));
}

TEST(Conversation, AStopStringStaysOutOfTheContext) {
  Chat chat(512, "OK!?");
  chat.request.stop.texts = {"K!"};
  EXPECT_EQ(chat.Say("one").text, "O");
  chat.request.stop = {};
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one", "O") + OpenTurn("two", "OK!?"));
}

TEST(Conversation, JoinsAnUnansweredMessageToTheNext) {
  Chat chat;
  chat.request.messages = {{"user", "one"}};
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + OpenTurn("one\n\ntwo"));
}

TEST(Conversation, RefusesAMessageThatCannotFitAndChangesNothing) {
  Chat chat(100);
  chat.Say("one");
  EXPECT_TRUE(Fails([&] { chat.Say(std::string(81, 'x')); }, Fault::kContextFull, {"101", "100"}));
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("two"));
}

// The room is 380 tokens and a turn has 27, so the eleventh passes three quarters, and three turns
// are under a quarter.
TEST(Conversation, CutsFromThreeQuartersToAQuarterAndKeepsTheSystem) {
  Chat chat(400);
  SetSystemPrompt(chat.request.messages, "be brief");
  for (size_t turn = 0; turn < 60; ++turn) {
    chat.ReadAhead();
    const Outcome reply = chat.Say(Format("{:03}", turn));
    ASSERT_EQ(reply.forgotten_turns, turn < 11 ? 0 : (turn - 3) / 8 * 8) << turn;
    ASSERT_LT(reply.prompt.tokens, kTurnOverhead) << turn;

    std::string expected = "<s>" + Told("be brief");
    for (size_t kept = reply.forgotten_turns; kept < turn; ++kept) {
      expected += Turn(Format("{:03}", kept));
    }
    ASSERT_EQ(chat.Context(), expected + OpenTurn(Format("{:03}", turn)));
  }
}

TEST(Conversation, DropsOldTurnsBeforeADocument) {
  const std::string document = std::string(200, 'd') + "\n\n";
  Chat chat(400);
  chat.Say("first", document);
  for (int turn = 0; turn < 30; ++turn) {
    const size_t cached = chat.Say(Format("{:03}", turn)).cached_tokens;
    ASSERT_TRUE(chat.Context().starts_with("<s><|im_start|>user\n" + document)) << turn;
    ASSERT_GT(cached, document.size());
  }
  EXPECT_EQ(chat.Context().find("first"), std::string::npos);

  const std::string second = std::string(250, 'e') + "\n\n";
  chat.Say("and", second);
  EXPECT_EQ(chat.Context(), "<s>" + OpenTurn(second + "and"));
  chat.Say("more");
  EXPECT_EQ(chat.Context(), "<s>" + Turn(second + "and") + OpenTurn("more"));
}

TEST(Conversation, ForgetsInTheMiddleOfAReply) {
  const std::string reply = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  Chat chat(90, reply);
  chat.Say("one");
  chat.request.messages.push_back({"user", "two"});
  std::string shown;
  Generate(chat.engine, chat.request, [&](Generation& generation, const std::string& text) {
    shown +=
        text + (generation.unread() > 0 && generation.outcome().forgotten_turns == 1 ? "|" : "");
  });
  EXPECT_EQ(shown, "ABCDEFGHIJKLMNOPQR|STUVWXYZ");
  EXPECT_EQ(chat.Context(), "<s>" + OpenTurn("two", reply));
}

TEST(Conversation, GoesOnAfterOneTurnFillsTheContext) {
  Chat chat(40, "AB", ChainModel::Byte('A'));
  for (const std::string_view message : {"one", "two", "six"}) {
    const Outcome reply = chat.Say(message);
    EXPECT_EQ(reply.reason, StopReason::kContextFull);
    EXPECT_EQ(reply.text, "ABABABABABABABABAB");
  }
}

TEST(Conversation, CutsALongTranscriptUnlessItMayNotForget) {
  Chat chat(125);
  chat.request.messages = {{"system", "be brief"}};
  for (int turn = 0; turn < 200; ++turn) {
    chat.request.messages.push_back({"user", Format("{}", turn)});
    chat.request.messages.push_back({"assistant", "fine"});
  }
  chat.request.forgets = false;
  EXPECT_TRUE(Fails([&] { chat.Say("last"); }, Fault::kContextFull, {"125"}));
  chat.request.forgets = true;
  EXPECT_EQ(chat.Say("last").text, "OK!");
  EXPECT_TRUE(chat.Context().starts_with("<s>" + Told("be brief") + "<|im_start|>user\n19"));
  EXPECT_TRUE(chat.Context().ends_with(Turn("199", "fine") + OpenTurn("last")));
}

TEST(Conversation, EndsAReplyAtAMarkerSpeltInOrdinaryTokens) {
  Chat chat(512, "Y</s>X");
  chat.request.chat = {ReadTemplate("zephyr")};
  const Outcome reply = chat.Say("one");
  EXPECT_EQ(reply.text, "Y");
  EXPECT_EQ(reply.reason, StopReason::kEndToken);
}

TEST(Conversation, ReadsAheadAllThatDoesNotDependOnTheNextMessage) {
  Chat chat;
  SetSystemPrompt(chat.request.messages, "be brief");
  const size_t slices = chat.ReadAhead("doc:");
  EXPECT_EQ(chat.Context(), "<s>" + Told("be brief") + "<|im_start|>user\ndoc:");
  EXPECT_EQ(slices, DivideUp(chat.engine.cache().size(), 8));
  EXPECT_EQ(chat.Say("doc:one").prompt.tokens, 3 + std::string_view("E\nSassistant\n").size());
}

TEST(Engine, KeepsACacheForEachConversationAndCopiesWhatTheyShare) {
  const uint64_t each = Chat().engine.transformer().plan().kv_bytes;
  Chat chat(512, "OK!", ChainModel::kTurnEnd, 3 * each - 1);
  ASSERT_EQ(chat.engine.most_caches(), 2);
  SetSystemPrompt(chat.request.messages, std::string(100, 's'));
  Request other = chat.request;
  chat.Say("one");
  std::swap(chat.request, other);
  EXPECT_GT(chat.Say("two").cached_tokens, 100);
  for (int turn = 0; turn < 4; ++turn) {
    std::swap(chat.request, other);
    EXPECT_EQ(chat.Say("and").prompt.tokens, kTurnOverhead + 3);
  }
}

}  // namespace
}  // namespace ullm
