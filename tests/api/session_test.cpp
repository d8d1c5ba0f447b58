#include <filesystem>
#include <thread>
#include <tuple>

#include "tests/api/fixture.h"
#include "ullm/api/boundary.h"

namespace ullm {
namespace {

std::vector<float> LogitsAfter(const ullm_model* model, ullm_session* session,
                               const std::vector<ullm_token>& tokens) {
  const float* logits = nullptr;
  Must(ullm_eval(session, tokens.data(), tokens.size(), &logits));
  return {logits, logits + ullm_model_vocabulary_size(model)};
}

TEST_F(Api, TruncatingTakesASessionBack) {
  const SessionHandle session = NewSession(16);
  const auto start = Tokenize("It");
  Must(ullm_eval(session.get(), start.data(), start.size(), nullptr));
  const auto first = LogitsAfter(model_.get(), session.get(), {300});
  EXPECT_NE(LogitsAfter(model_.get(), session.get(), {300}), first);

  Must(ullm_session_truncate(session.get(), 99));
  EXPECT_EQ(ullm_session_length(session.get()), start.size() + 2);
  Must(ullm_session_truncate(session.get(), start.size()));
  EXPECT_EQ(LogitsAfter(model_.get(), session.get(), {300}), first);
}

TEST_F(Api, TruncatingGoesBackPastASlidingWindow) {
  Checkpoint checkpoint = LoadCheckpoint(sample_);
  for (LayerWeights& layer : checkpoint.layers) layer.config.window = 16;
  model_.reset(new ullm_model{std::make_shared<LoadedModel>(std::move(checkpoint))});
  const std::vector<ullm_token> tokens(230, 7);
  const auto logit_after = [&](size_t fed, size_t kept) {
    const SessionHandle session = NewSession(256);
    Must(ullm_eval(session.get(), tokens.data(), fed, nullptr));
    Must(ullm_session_truncate(session.get(), kept));
    EXPECT_EQ(ullm_session_length(session.get()), kept);
    const float* logits = nullptr;
    Must(ullm_eval(session.get(), tokens.data(), 1, &logits));
    return logits[9];
  };
  EXPECT_EQ(logit_after(230, 20), logit_after(20, 20));
}

TEST_F(Api, RefusedTokensAreNotAppended) {
  const SessionHandle session = NewSession(2);
  EXPECT_EQ(ullm_session_context(session.get()), 2U);
  const ullm_token tokens[] = {1, 1, 1, -1};
  EXPECT_EQ(ullm_eval(session.get(), tokens, 3, nullptr), ULLM_ERROR_CONTEXT_FULL);
  EXPECT_EQ(ullm_eval(session.get(), tokens + 2, 2, nullptr), ULLM_ERROR_ARGUMENT);
  EXPECT_EQ(ullm_eval(session.get(), tokens, 0, nullptr), ULLM_ERROR_ARGUMENT);
  EXPECT_EQ(ullm_session_length(session.get()), 0U);
}

TEST_F(Api, SenselessRunOptionsAreRefused) {
  constexpr size_t kSize = sizeof(ullm_session_options);
  const std::tuple<ullm_session_options, ullm_status, const char*> cases[] = {
      {{kSize, 0, ~size_t{0}, nullptr, nullptr, nullptr, 0, 0}, ULLM_ERROR_ARGUMENT, "threads"},
      {{kSize, 0, 0, "mmx", nullptr, nullptr, 0, 0}, ULLM_ERROR_UNSUPPORTED, "mmx"},
      {{kSize, 0, 0, nullptr, "q3", nullptr, 0, 0}, ULLM_ERROR_ARGUMENT, "q3"},
  };
  for (const auto& [options, status, word] : cases) {
    ullm_session* session = nullptr;
    EXPECT_TRUE(Refused(ullm_session_create(model_.get(), &options, &session), status, word));
  }
}

TEST_F(Api, ASessionOutlivesItsModelsHandle) {
  const auto expected = LogitsAfter(model_.get(), NewSession().get(), {1});
  const SessionHandle session = NewSession();
  model_ = OpenModel(sample_);
  EXPECT_EQ(LogitsAfter(model_.get(), session.get(), {1}), expected);
}

TEST_F(Api, AModelThatIsNotMappedOutlivesItsFile) {
  const auto expected = LogitsAfter(model_.get(), NewSession().get(), {1});
  const TemporaryFolder folder;
  const std::string copy = folder.Path("copy.gguf");
  std::filesystem::copy_file(sample_, copy);

  auto options = Defaults<ullm_model_options>();
  options.flags = ULLM_MODEL_NO_MMAP;
  model_ = OpenModel(copy, &options);
  folder.Write("copy.gguf", {});
  EXPECT_EQ(LogitsAfter(model_.get(), NewSession().get(), {1}), expected);
}

TEST_F(Api, SessionsShareAModelAcrossThreads) {
  const char* const texts[] = {"It was", "She said", "The old"};
  const auto logits_of = [&](const char* text, size_t threads) {
    return LogitsAfter(model_.get(), NewSession(16, threads).get(), Tokenize(text));
  };
  std::vector<float> together[std::size(texts)];
  std::vector<std::thread> threads;
  for (size_t i = 0; i < std::size(texts); ++i) {
    threads.emplace_back([&, i] { together[i] = logits_of(texts[i], 2); });
  }
  for (std::thread& thread : threads) thread.join();
  for (size_t i = 0; i < std::size(texts); ++i) EXPECT_EQ(together[i], logits_of(texts[i], 1));
}

}  // namespace
}  // namespace ullm
