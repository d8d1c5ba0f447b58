#include <cstring>
#include <thread>

#include "tests/api/fixture.h"

namespace ullm {
namespace {

// The expected values are the gguf package's.
TEST_F(Api, DescribesAModel) {
  EXPECT_STREQ(ullm_model_name(model_.get()), "ullm sample");
  EXPECT_EQ(ullm_model_context(model_.get()), 256);
  EXPECT_EQ(ullm_model_size(model_.get()), 1742336);
  EXPECT_EQ(ullm_model_name(nullptr), nullptr);
  EXPECT_EQ(ullm_model_context(nullptr) + ullm_model_size(nullptr), 0);
}

TEST_F(Api, EachKindOfBadFileHasItsStatusAndGivesNoModel) {
  const TemporaryFolder folder;
  ullm_model* model = model_.get();
  EXPECT_TRUE(Refused(ullm_model_load(folder.Path("absent.gguf").c_str(), nullptr, &model),
                      ULLM_ERROR_IO, "absent.gguf"));
  EXPECT_EQ(model, nullptr);

  const std::string page = folder.Write("page.gguf", AsBytes("<!DOCTYPE html><html></html>"));
  EXPECT_TRUE(
      Refused(ullm_model_load(page.c_str(), nullptr, &model), ULLM_ERROR_MALFORMED, "page.gguf"));
}

TEST_F(Api, EachThreadHasItsOwnLastError) {
  ullm_model* model = nullptr;
  const ullm_status status = ullm_model_load(nullptr, nullptr, &model);
  std::thread([] {
    EXPECT_STREQ(ullm_last_error(), "");
    EXPECT_TRUE(Refused(ullm_session_truncate(nullptr, 0), ULLM_ERROR_ARGUMENT, "`session`"));
  }).join();
  EXPECT_TRUE(Refused(status, ULLM_ERROR_ARGUMENT, "`path`"));
}

TEST_F(Api, AnOverlongMessageIsCutShort) {
  ullm_model* model = nullptr;
  EXPECT_EQ(ullm_model_load(std::string(9000, 'x').c_str(), nullptr, &model), ULLM_ERROR_IO);
  EXPECT_LT(std::strlen(ullm_last_error()), 9000U);
}

TEST_F(Api, OlderOptionsLackTheLaterFields) {
  auto options = Defaults<ullm_model_options>();
  options.flags = 0x80;
  ullm_model* model = nullptr;
  EXPECT_TRUE(
      Refused(ullm_model_load(sample_.c_str(), &options, &model), ULLM_ERROR_UNSUPPORTED, "0x80"));
  options.size = offsetof(ullm_model_options, flags);
  EXPECT_NE(OpenModel(sample_, &options), nullptr);
}

TEST_F(Api, NewerOptionsServeUntilANewFieldIsSet) {
  struct {
    ullm_model_options known;
    size_t added;
  } options{};
  options.known.size = sizeof(options);
  EXPECT_NE(OpenModel(sample_, &options.known), nullptr);

  options.added = 1;
  ullm_model* model = nullptr;
  EXPECT_TRUE(Refused(ullm_model_load(sample_.c_str(), &options.known, &model),
                      ULLM_ERROR_UNSUPPORTED, ullm_version()));
}

TEST_F(Api, OptionsWithoutASizeAreRefused) {
  for (const size_t size : {size_t{0}, size_t{13}, ~size_t{3}}) {
    const ullm_model_options options = {size, nullptr, 0};
    ullm_model* model = nullptr;
    EXPECT_TRUE(
        Refused(ullm_model_load(sample_.c_str(), &options, &model), ULLM_ERROR_ARGUMENT, "sizeof"));
  }
}

TEST_F(Api, TextSurvivesTokenizing) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view text : {"It was"sv, ""sv, "  ö 株式会社\n"sv, "a\0b</s>"sv}) {
    EXPECT_EQ(Detokenize(Tokenize(text), false), text);
    EXPECT_EQ(Detokenize(Tokenize(text, false), true), text);
  }
  EXPECT_EQ(Detokenize(Tokenize("was", false), false), " was");
}

TEST_F(Api, OnlyTheStartOfATextGetsBos) {
  const auto tokens = Tokenize("It was");
  EXPECT_EQ(std::vector(tokens.begin() + 1, tokens.end()), Tokenize("It was", false));
  EXPECT_TRUE(ullm_model_is_end(model_.get(), tokens.front()));
  EXPECT_FALSE(ullm_model_is_end(model_.get(), tokens.back()));
  EXPECT_FALSE(ullm_model_is_end(model_.get(), -1));
}

TEST_F(Api, ASmallBufferIsLeftAloneAndToldTheSize) {
  const auto tokens = Tokenize("It was");
  size_t size = 0;
  EXPECT_EQ(ullm_tokenize(model_.get(), "It was", 6, 1, nullptr, 0, &size), ULLM_ERROR_BUFFER);
  EXPECT_EQ(size, tokens.size());

  char text[] = "########";
  const auto detokenize = [&](size_t capacity) {
    return ullm_detokenize(model_.get(), tokens.data(), tokens.size(), 1, text, capacity, &size);
  };
  EXPECT_TRUE(Refused(detokenize(6), ULLM_ERROR_BUFFER, "capacity of 7"));
  EXPECT_EQ(size, 6U);
  EXPECT_STREQ(text, "########");
  EXPECT_EQ(detokenize(7), ULLM_OK);
  EXPECT_STREQ(text, "It was");
  EXPECT_EQ(text[7], '#');
}

TEST_F(Api, DetokenizingChecksEachId) {
  const auto vocabulary = static_cast<ullm_token>(ullm_model_vocabulary_size(model_.get()));
  for (const ullm_token token : {-1, vocabulary}) {
    size_t length = 0;
    EXPECT_TRUE(Refused(ullm_detokenize(model_.get(), &token, 1, 0, nullptr, 0, &length),
                        ULLM_ERROR_ARGUMENT, std::to_string(token)));
  }
}

TEST_F(Api, NullsAreRefusedAndNeverFollowed) {
  size_t size = 0;
  ullm_session* session = nullptr;
  const ullm_model* model = model_.get();
  for (const ullm_status status : {
           ullm_model_load(sample_.c_str(), nullptr, nullptr),
           ullm_tokenize(nullptr, "a", 1, 0, nullptr, 0, &size),
           ullm_tokenize(model, nullptr, 1, 0, nullptr, 0, &size),
           ullm_tokenize(model, "a", 1, 0, nullptr, 9, &size),
           ullm_tokenize(model, "a", 1, 0, nullptr, 0, nullptr),
           ullm_detokenize(model, nullptr, 1, 0, nullptr, 0, &size),
           ullm_session_create(nullptr, nullptr, &session),
           ullm_session_create(model, nullptr, nullptr),
           ullm_eval(NewSession().get(), nullptr, 1, nullptr),
           ullm_generate(NewSession().get(), "a", nullptr, nullptr, nullptr, nullptr),
           ullm_chat_reset(nullptr, nullptr, nullptr),
       }) {
    EXPECT_EQ(status, ULLM_ERROR_ARGUMENT);
  }
  EXPECT_EQ(ullm_model_vocabulary_size(nullptr), 0U);
  ullm_model_free(nullptr);
  ullm_session_free(nullptr);
}

}  // namespace
}  // namespace ullm
