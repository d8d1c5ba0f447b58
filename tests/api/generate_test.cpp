#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/api/fixture.h"
#include "ullm/base/file.h"

namespace ullm {
namespace {

// One call of ullm_generate or ullm_chat, and all that its callback heard.
struct Call {
  explicit Call(size_t max_tokens) { options.max_tokens = max_tokens; }

  ullm_status Try(decltype(ullm_generate) function, const SessionHandle& session,
                  const std::string& input) {
    text.clear();
    return function(session.get(), input.c_str(), &options, Hear, this, &reason);
  }

  std::string Generate(const SessionHandle& session, const std::string& prompt) {
    Must(Try(ullm_generate, session, prompt));
    return text;
  }

  std::string Chat(const SessionHandle& session, const std::string& message) {
    Must(Try(ullm_chat, session, message));
    return text;
  }

  static int Hear(const char* text, size_t length, void* user_data) {
    Call& call = *static_cast<Call*>(user_data);
    EXPECT_EQ(std::strlen(text), length);
    call.text += text;
    ++call.heard;
    return call.text.size() >= call.cancel_at_size;
  }

  ullm_generate_options options = Defaults<ullm_generate_options>();
  size_t cancel_at_size = std::string::npos;
  std::string text;
  size_t heard = 0;
  ullm_stop_reason reason = 0;
};

TEST_F(Api, TellsTheStartOfBothPublishedStories) {
  const auto checkpoint = TestData("stories260K.bin");
  if (!checkpoint) GTEST_SKIP() << "stories260K.bin is not in ULLM_TEST_DATA";
  const std::string tokenizer = TestData("tok512.bin").value();
  auto options = Defaults<ullm_model_options>();
  options.tokenizer_path = tokenizer.c_str();
  model_ = OpenModel(*checkpoint, &options);

  Call call(24);
  const auto expect_start_of = [&](const char* name) {
    const Blob story = LoadFile(TestData(name).value());
    const std::string told = call.Generate(NewSession(), "");
    EXPECT_EQ(call.reason, ULLM_STOP_MAX_TOKENS);
    EXPECT_EQ(told, AsText(story.bytes).substr(0, std::max<size_t>(told.size(), 24)));
  };
  expect_start_of("stories260K.greedy.txt");
  call.options.temperature = 1;
  call.options.top_p = 0.9F;
  call.options.seed = 133742;
  expect_start_of("stories260K.seed133742.txt");
}

TEST_F(Api, GeneratesWhatALoopOverTheLogitsWould) {
  const SessionHandle session = NewSession();
  std::vector<ullm_token> next = Tokenize("It was");
  std::string expected;
  for (int i = 0; i < 4; ++i) {
    const float* logits = nullptr;
    Must(ullm_eval(session.get(), next.data(), next.size(), &logits));
    const float* best = std::max_element(logits, logits + ullm_model_vocabulary_size(model_.get()));
    next = {static_cast<ullm_token>(best - logits)};
    expected += Detokenize(next, false);
  }
  EXPECT_EQ(Call(4).Generate(session, "It was"), expected);
}

TEST_F(Api, EachSamplingOptionReachesTheSampler) {
  const SessionHandle session = NewSession();
  const std::string greedy = Call(3).Generate(session, "It");
  Call wild(3);
  wild.options.temperature = 50;
  wild.options.seed = 1;
  EXPECT_NE(wild.Generate(session, "It"), greedy);

  Call top_k = wild;
  top_k.options.top_k = 1;
  EXPECT_EQ(top_k.Generate(session, "It"), greedy);
  Call min_p = wild;
  min_p.options.min_p = 1;
  EXPECT_EQ(min_p.Generate(session, "It"), greedy);
  wild.options.repeat_penalty = NAN;
  EXPECT_TRUE(Refused(wild.Try(ullm_generate, session, "It"), ULLM_ERROR_ARGUMENT, "penalty"));
}

TEST_F(Api, StopsBeforeAStopText) {
  const SessionHandle session = NewSession();
  Call call(8);
  const std::string whole = call.Generate(session, "It");
  const size_t second_word = whole.find(' ', 1);
  const std::string rest = whole.substr(second_word);
  const char* const stops[] = {"never said", rest.c_str(), nullptr};
  call.options.stop = stops;
  EXPECT_EQ(call.Generate(session, "It"), whole.substr(0, second_word));
  EXPECT_EQ(call.reason, ULLM_STOP_TEXT);
}

TEST_F(Api, AFullContextEndsTheTextAndALongPromptChangesNothing) {
  const SessionHandle session = NewSession(5);
  Call call(0);
  EXPECT_NE(call.Generate(session, "It"), "");
  EXPECT_EQ(call.reason, ULLM_STOP_CONTEXT_FULL);
  EXPECT_TRUE(Refused(call.Try(ullm_generate, session, "A prompt of too many words"),
                      ULLM_ERROR_CONTEXT_FULL, "holds 5"));
  EXPECT_EQ(ullm_session_length(session.get()), 5U);
}

TEST_F(Api, TheCallbackCancels) {
  const SessionHandle session = NewSession();
  Call call(0);
  call.cancel_at_size = 1;
  EXPECT_EQ(call.Generate(session, "It"), Call(1).Generate(NewSession(), "It"));
  EXPECT_EQ(call.reason, ULLM_STOP_CANCELLED);
  EXPECT_EQ(call.heard, 2U);  // Before the prompt, and with the first text.
}

TEST_F(Api, ACancelledPromptKeepsWhatTheSessionHadOfIt) {
  const SessionHandle session = NewSession();
  Call call(1);
  call.Generate(session, "It was not");
  call.cancel_at_size = 0;
  EXPECT_EQ(call.Generate(session, "It was a long time ago"), "");
  EXPECT_EQ(call.reason, ULLM_STOP_CANCELLED);
  EXPECT_EQ(ullm_session_length(session.get()), Tokenize("It was").size());
}

TEST_F(Api, NoExceptionGetsOut) {
  const SessionHandle session = NewSession();
  const auto generate = [&](ullm_text_callback callback) {
    return ullm_generate(session.get(), "It", nullptr, callback, nullptr, nullptr);
  };
  EXPECT_TRUE(Refused(generate([](const char*, size_t, void*) -> int { throw std::bad_alloc(); }),
                      ULLM_ERROR_MEMORY, "memory"));
  EXPECT_TRUE(Refused(generate([](const char*, size_t, void*) -> int { throw 7; }),
                      ULLM_ERROR_OTHER, "callback"));
  EXPECT_NE(Call(1).Generate(session, "It"), "");
}

TEST_F(Api, ACallbackFindsItsSessionBusy) {
  const SessionHandle session = NewSession();
  auto options = Defaults<ullm_generate_options>();
  options.max_tokens = 3;
  const ullm_text_callback meddle = [](const char*, size_t, void* data) {
    auto* busy = static_cast<ullm_session*>(data);
    const ullm_token token = 5;
    const ullm_text_callback ignore = [](const char*, size_t, void*) { return 0; };
    EXPECT_TRUE(Refused(ullm_eval(busy, &token, 1, nullptr), ULLM_ERROR_ARGUMENT, "busy"));
    EXPECT_TRUE(Refused(ullm_session_truncate(busy, 0), ULLM_ERROR_ARGUMENT, "busy"));
    EXPECT_TRUE(Refused(ullm_chat_reset(busy, nullptr, nullptr), ULLM_ERROR_ARGUMENT, "busy"));
    EXPECT_TRUE(Refused(ullm_chat(busy, "a", nullptr, ignore, nullptr, nullptr),
                        ULLM_ERROR_ARGUMENT, "busy"));
    return 0;
  };
  ullm_stop_reason reason = 0;
  Must(ullm_chat(session.get(), "It was", &options, meddle, session.get(), &reason));
  EXPECT_EQ(reason, ULLM_STOP_MAX_TOKENS);
  Must(ullm_session_truncate(session.get(), 1));
}

// The sanitizers would report a use after the free, or a leak.
TEST_F(Api, ACallbackMayFreeItsSession) {
  ullm_session* session = NewSession().release();
  const ullm_text_callback release = [](const char*, size_t length, void* data) {
    auto*& freed = *static_cast<ullm_session**>(data);
    EXPECT_NE(freed, nullptr);
    if (length > 0) ullm_session_free(std::exchange(freed, nullptr));
    return 0;
  };
  ullm_stop_reason reason = 0;
  Must(ullm_chat(session, "It was", nullptr, release, &session, &reason));
  EXPECT_EQ(reason, ULLM_STOP_CANCELLED);
}

TEST_F(Api, AChatRemembersUntilItIsReset) {
  const SessionHandle session = NewSession();
  Call call(2);
  const std::string reply = call.Chat(session, "It was");
  const size_t one_turn = ullm_session_length(session.get());
  call.Chat(session, "It was");
  EXPECT_GE(ullm_session_length(session.get()), 2 * one_turn - 1);

  Must(ullm_chat_reset(session.get(), nullptr, nullptr));
  EXPECT_EQ(call.Chat(session, "It was"), reply);
  EXPECT_EQ(ullm_session_length(session.get()), one_turn);
}

TEST_F(Api, AChatTakesASystemPromptAndALayout) {
  const SessionHandle session = NewSession();
  Must(ullm_chat_reset(session.get(), "Be kind", "llama2"));
  EXPECT_TRUE(
      Refused(ullm_chat_reset(session.get(), nullptr, "alpaca"), ULLM_ERROR_ARGUMENT, "chatml"));
  Call(1).Chat(session, "Hi");
  EXPECT_EQ(ullm_session_length(session.get()),
            Tokenize("[INST] <<SYS>>\nBe kind\n<</SYS>>\n\nHi [/INST]").size());
}

ullm_usage UsageOf(const SessionHandle& session) {
  auto usage = Defaults<ullm_usage>();
  Must(ullm_session_usage(session.get(), &usage));
  return usage;
}

TEST_F(Api, ADraftModelSavesPassesAndChangesNothing) {
  const auto generate = [&](const ullm_model* draft, unsigned long flags) {
    auto options = Defaults<ullm_session_options>();
    options.threads = 1;
    options.draft = draft;
    options.flags = flags;
    ullm_session* created = nullptr;
    Must(ullm_session_create(model_.get(), &options, &created));
    const SessionHandle session(created, ullm_session_free);
    const std::string text = Call(48).Generate(session, "a b a b a b a b a b a b a b a b a b");
    return std::pair(text, UsageOf(session));
  };
  const auto [plain, plain_usage] = generate(nullptr, ULLM_SESSION_NO_DRAFT);
  const auto [drafted, usage] = generate(model_.get(), 0);
  EXPECT_EQ(drafted, plain);
  EXPECT_EQ(plain_usage.guessed, 0);
  EXPECT_EQ(usage.passes + usage.guessed, plain_usage.passes);
}

TEST_F(Api, RepliesToAListAsToAChatAndReportsProgress) {
  Call call(8);
  const SessionHandle chat = NewSession();
  const std::string first = call.Chat(chat, "Once");
  const std::string second = call.Chat(chat, "Then");

  const SessionHandle session = NewSession();
  const ullm_message messages[] = {
      {"user", "Once"}, {"assistant", first.c_str()}, {"user", "Then"}};
  call.options.progress = [](size_t done, size_t total, void* user_data) {
    if (done == total) static_cast<Call*>(user_data)->text = std::to_string(total) + ":";
  };
  for (const size_t count : {1, 3}) {
    Must(ullm_reply(session.get(), messages, count, &call.options, Call::Hear, &call, nullptr));
  }
  const ullm_usage usage = UsageOf(session);
  EXPECT_GE(usage.cached_tokens, 8);
  EXPECT_EQ(call.text, std::to_string(usage.prompt_tokens - usage.cached_tokens) + ":" + second);
  EXPECT_TRUE(Refused(ullm_reply(session.get(), messages, 2, nullptr, Call::Hear, &call, nullptr),
                      ULLM_ERROR_ARGUMENT, "user's"));
}

TEST_F(Api, ASavedChatGoesOnWithoutBeingReadAgain) {
  const TemporaryFolder folder;
  const std::string cache = folder.Path("chat.cache");
  const std::string transcript = folder.Path("chat.json");
  Call call(12);
  const SessionHandle first = NewSession();
  call.Chat(first, "Once");
  Must(ullm_session_save(first.get(), cache.c_str()));
  Must(ullm_chat_save(first.get(), transcript.c_str()));

  const SessionHandle second = NewSession();
  EXPECT_EQ(ullm_session_load(second.get(), transcript.c_str()), ULLM_ERROR_MALFORMED);
  Must(ullm_session_load(second.get(), cache.c_str()));
  Must(ullm_chat_load(second.get(), transcript.c_str()));
  const std::string expected = call.Chat(first, "Then");
  EXPECT_EQ(call.Chat(second, "Then"), expected);
  EXPECT_EQ(UsageOf(second).cached_tokens, UsageOf(first).cached_tokens);
}

TEST_F(Api, SaysHowManyTurnsWereDroppedAndWhetherJsonWasCut) {
  const SessionHandle session = NewSession(48);
  const auto usage = [&] {
    auto found = Defaults<ullm_usage>();
    Must(ullm_session_usage(session.get(), &found));
    return found;
  };
  Call call(8);
  call.Chat(session, "It was");
  EXPECT_EQ(usage().forgotten_turns, 0);
  for (int turn = 0; turn < 5; ++turn) call.Chat(session, "It was");
  EXPECT_GT(usage().forgotten_turns, 2);
  EXPECT_EQ(usage().json_cut, 0);

  call.options.json_schema = R"({"type": "boolean"})";
  call.Generate(session, "It was");
  EXPECT_EQ(usage().json_cut, 0);
  call.options.json_schema = R"({"type": "string"})";
  call.options.max_tokens = 3;
  call.Generate(session, "It was");
  EXPECT_EQ(usage().json_cut, 1);

  EXPECT_EQ(call.Try(ullm_chat, session, std::string(999, 'x')), ULLM_ERROR_CONTEXT_FULL);
  EXPECT_EQ(call.reason, 0);
  EXPECT_EQ(usage().prompt_tokens, 0);
}

TEST_F(Api, KeepsToAJsonSchema) {
  Call call(32);
  call.options.json_schema = R"({"enum": ["yes", "no"]})";
  const std::string text = call.Generate(NewSession(), "Is it?");
  EXPECT_TRUE(text.ends_with("\"yes\"") || text.ends_with("\"no\"")) << text;
  call.options.json_schema = R"({"type": "array", "contains": {}})";
  EXPECT_TRUE(
      Refused(call.Try(ullm_generate, NewSession(), "a"), ULLM_ERROR_UNSUPPORTED, "contains"));
}

}  // namespace
}  // namespace ullm
