#include "ullm/engine/conversation.h"

#include <gtest/gtest.h>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"

namespace ullm {
namespace {

// In ChatML a reply follows a newline, so this model's every reply is `reply`.
struct Chat {
  explicit Chat(size_t context = 512, const std::string& reply = "OK!",
                Token end = ChainModel::kTurnEnd)
      : chain(ChainModel::Spelling("\n" + reply, end)),
        engine(chain.loaded(), OneThread(context)),
        greedy({.temperature = 0}, engine.session().kernels()),
        conversation(engine) {
    engine.SetLayout({.layout = "chatml"});
    callbacks.on_forget = [this](size_t turns) { forgettings.push_back(turns); };
  }

  Outcome Say(std::string_view text) { return conversation.Say(text, {greedy, rules, callbacks}); }
  Outcome Retry() { return conversation.Retry({greedy, rules, callbacks}); }
  std::string Context() const { return chain.Spell(engine.session().tokens()); }

  void CancelAtCheck(int number) {
    checks_left = number;
    callbacks.cancelled = [this] { return --checks_left == 0; };
  }

  ChainModel chain;
  Engine engine;
  Sampler greedy;
  Conversation conversation;
  StopRules rules;
  Callbacks callbacks;
  std::vector<size_t> forgettings;
  int checks_left = 0;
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

TEST(Conversation, RetryEvaluatesOneToken) {
  Chat chat;
  EXPECT_TRUE(Fails([&] { chat.Retry(); }, Fault::kArgument, {"no message"}));
  chat.Say("one");
  chat.Say("two");
  chat.rules.max_tokens = 1;
  EXPECT_EQ(chat.Retry().prompt.tokens, 1);
  chat.rules = {};
  chat.Say("three");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + Turn("two", "O") + OpenTurn("three"));
}

TEST(Conversation, SystemKeepsTheTurnsAndResetKeepsTheSystem) {
  Chat chat;
  chat.Say("one");
  chat.conversation.SetSystem("be brief");
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Told("be brief") + Turn("one") + OpenTurn("two"));
  chat.conversation.Reset();
  EXPECT_LT(chat.Say("three").prompt.tokens, kTurnOverhead + 5);
  EXPECT_EQ(chat.Context(), "<s>" + Told("be brief") + OpenTurn("three"));
}

TEST(Conversation, AStopStringStaysOutOfTheContext) {
  Chat chat(512, "OK!?");
  chat.rules.texts = {"K!"};
  EXPECT_EQ(chat.Say("one").text, "O");
  chat.rules = {};
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one", "O") + OpenTurn("two", "OK!?"));
}

TEST(Conversation, KeepsACancelledReplyAsFarAsItWent) {
  Chat chat;
  chat.CancelAtCheck(3);
  EXPECT_EQ(chat.Say("one").reason, StopReason::kCancelled);
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one", "OK") + OpenTurn("two"));
}

TEST(Conversation, ACancelledPromptIsReplacedOrRetried) {
  const std::string long_message(2 * kLargestBatch, 'x');
  Chat chat;
  chat.Say("one");
  chat.CancelAtCheck(2);
  chat.Say(long_message);
  EXPECT_TRUE(chat.conversation.unanswered());
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("two"));

  chat.CancelAtCheck(2);
  chat.Say(long_message);
  EXPECT_EQ(chat.Retry().prompt.tokens, kTurnOverhead + kLargestBatch);
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + Turn("two") + OpenTurn(long_message));
}

TEST(Conversation, SurvivesACallbackThatThrows) {
  Chat chat;
  chat.Say("one");
  chat.callbacks.on_text = [](std::string_view) { Fail(Fault::kIo, "full"); };
  EXPECT_TRUE(Fails([&] { chat.Say("lost"); }, Fault::kIo, {"full"}));
  chat.callbacks = {};
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("two"));
}

TEST(Conversation, RefusesAMessageThatCannotFitAndChangesNothing) {
  Chat chat(100);
  chat.Say("one");
  EXPECT_TRUE(Fails([&] { chat.Say(std::string(81, 'x')); }, Fault::kContextFull, {"101", "100"}));
  chat.Say("two");
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("two"));
}

TEST(Conversation, ForgetsOldTurnsSeldomAndKeepsTheSystem) {
  Chat chat(400);
  chat.conversation.SetSystem("be brief");
  constexpr size_t kTurns = 60;
  size_t evaluated = 0;
  for (size_t turn = 0; turn < kTurns; ++turn) {
    const Outcome reply = chat.Say(Format("{:03}", turn));
    evaluated += reply.prompt.tokens;
    ASSERT_EQ(reply.text, "OK!");

    std::string expected = "<s>" + Told("be brief");
    for (size_t kept = chat.conversation.forgotten_turns(); kept < turn; ++kept) {
      expected += Turn(Format("{:03}", kept));
    }
    ASSERT_EQ(chat.Context(), expected + OpenTurn(Format("{:03}", turn)));
  }
  EXPECT_FALSE(chat.forgettings.empty());
  for (const size_t turns : chat.forgettings) EXPECT_GE(turns, 5);
  EXPECT_LE(evaluated, kTurns * (kTurnOverhead + 3) + Told("be brief").size());
  EXPECT_EQ(chat.conversation.messages().size(), 1 + 2 * kTurns);
}

TEST(Conversation, ForgetsInTheMiddleOfAReply) {
  const std::string reply = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  Chat chat(90, reply);
  chat.Say("one");
  std::string shown;
  chat.callbacks.on_text = [&](std::string_view text) { shown += text; };
  chat.callbacks.on_forget = [&](size_t turns) { shown += Format("[{}]", turns); };
  EXPECT_EQ(chat.Say("two").text, reply);
  EXPECT_EQ(shown, "ABCDEFGHIJKLMNOPQR[1]STUVWXYZ");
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

TEST(Conversation, LoadsATranscriptThatIsLongerThanTheContext) {
  std::vector<Message> messages = {{"system", "be brief"}};
  for (int turn = 0; turn < 200; ++turn) {
    messages.insert(messages.end(), {{"user", Format("{}", turn)}, {"assistant", "fine"}});
  }
  messages.push_back({"user", "last"});
  Chat chat(125);
  chat.conversation.Load(messages);
  EXPECT_EQ(chat.conversation.messages(), messages);
  EXPECT_EQ(chat.Retry().text, "OK!");
  EXPECT_EQ(chat.Context(), "<s>" + Told("be brief") + Turn("199", "fine") + OpenTurn("last"));
}

TEST(Conversation, UndoTakesBackATurnAndReadsNothingTwice) {
  Chat chat;
  EXPECT_TRUE(Fails([&] { chat.conversation.Undo(); }, Fault::kArgument, {"no turn"}));
  chat.Say("one");
  chat.Say("two");
  chat.conversation.Undo();
  EXPECT_LT(chat.Say("six").prompt.tokens, kTurnOverhead);
  EXPECT_EQ(chat.Context(), "<s>" + Turn("one") + OpenTurn("six"));
}

TEST(Conversation, EndsAReplyAtAMarkerSpeltInOrdinaryTokens) {
  Chat chat(512, "Y</s>X");
  chat.engine.SetLayout({.layout = "zephyr"});
  const Outcome reply = chat.Say("one");
  EXPECT_EQ(reply.text, "Y");
  EXPECT_EQ(reply.reason, StopReason::kEndToken);
}

TEST(Conversation, ReadsAheadAllThatDoesNotDependOnTheNextMessage) {
  Chat chat;
  chat.conversation.SetSystem("be brief");
  size_t slices = 1;
  while (chat.engine.ReadAhead(chat.conversation.messages(), "doc:", 8, {})) ++slices;
  EXPECT_EQ(chat.Context(), "<s>" + Told("be brief") + "<|im_start|>user\ndoc:");
  EXPECT_EQ(slices, DivideUp(chat.engine.session().tokens().size(), 8));
  EXPECT_EQ(chat.Say("doc:one").prompt.tokens, 3 + std::string_view("E\nSassistant\n").size());
}

TEST(Reply, ReadsOnlyTheNewMessageOfAListThatIsSentAgain) {
  Chat chat(200);
  std::vector<Message> messages = {{"system", "be brief"}};
  for (int turn = 0; turn < 30; ++turn) {
    messages.push_back({"user", Format("{:03}", turn)});
    const size_t cached = chat.engine.Cached(messages);
    const Outcome reply = chat.engine.Reply(messages, {chat.greedy});
    messages.push_back({"assistant", reply.text});
    if (turn == 0) continue;
    EXPECT_GT(cached, kTurnOverhead);
    EXPECT_EQ(reply.prompt_tokens - reply.cached_tokens, kTurnOverhead + 3) << turn;
  }
  messages.push_back({"user", "more"});
  EXPECT_TRUE(
      Fails([&] { Chat(200).engine.Reply(messages, {.sampler = chat.greedy, .forgets = false}); },
            Fault::kContextFull, {"200"}));
}

// As after a prompt cache is loaded: the session has the last turns, and the engine no memory of
// them.
TEST(Reply, FindsWhereACachedConversationWasCut) {
  Chat chat(400);
  for (int turn = 0; turn < 27; ++turn) chat.Say(Format("{:03}", turn));
  ASSERT_GT(chat.conversation.forgotten_turns(), 0);
  chat.engine.SetLayout({.layout = "chatml"});
  EXPECT_EQ(chat.Say("new").prompt.tokens, kTurnOverhead + 3);
}

TEST(Conversation, ABadTranscriptChangesNothing) {
  Chat chat;
  chat.Say("one");
  EXPECT_TRUE(Fails(
      [&] {
        chat.conversation.Load({{"assistant", "hi"}});
      },
      Fault::kMalformed, {"message 1"}));
  EXPECT_EQ(chat.conversation.messages(),
            (std::vector<Message>{{"user", "one"}, {"assistant", "OK!"}}));
}

}  // namespace
}  // namespace ullm
