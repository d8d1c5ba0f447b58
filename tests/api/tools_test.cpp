#include "tests/api/fixture.h"

namespace ullm::api_tools_test {
namespace {

constexpr std::string_view kTemplate =
    "{% if tools %}<tool_call>{% endif %}{% for m in messages %}{{ m.content }}{% endfor %}";

class ApiTools : public Api {
 protected:
  void SetUp() override {
    Must(ullm_chat_reset(session_.get(), nullptr,
                         folder_.Write("t.jinja", AsBytes(kTemplate)).c_str()));
    options_.flags = ULLM_GENERATE_ONE_CALL;
    options_.tools =
        R"([{"function": {"name": "f", "parameters": {"required": ["a"], "properties": {"a": {"const": 1}}}}}])";
    options_.tool_choice = R"({"type": "function", "function": {"name": "f"}})";
    options_.tool_call = [](const char* name, const char* arguments, const char* call,
                            void* heard) {
      *static_cast<std::vector<std::string>*>(heard) = {name, arguments, call};
    };
  }

  ullm_status Reply(const std::vector<ullm_message>& messages) {
    heard_.clear();
    return ullm_reply(session_.get(), messages.data(), messages.size(), &options_, Ignore, &heard_,
                      &reason_);
  }

  static int Ignore(const char* /*text*/, size_t /*length*/, void* /*user_data*/) { return 0; }

  TemporaryFolder folder_;
  SessionHandle session_ = NewSession();
  ullm_generate_options options_ = Defaults<ullm_generate_options>();
  std::vector<std::string> heard_;
  ullm_stop_reason reason_ = 0;
};

TEST_F(ApiTools, ACallAndItsResultGoBack) {
  Must(Reply({{"user", "Hi"}}));
  EXPECT_EQ(reason_, ULLM_STOP_TOOL_CALLS);
  const std::string call = R"({"name": "f", "arguments": {"a": 1}})";
  EXPECT_EQ(heard_, (std::vector<std::string>{"f", R"({"a": 1})", call}));

  options_.tool_choice = "none";
  options_.max_tokens = 1;
  Must(Reply({{"user", "Hi"}, {"tool_call", call.c_str()}, {"tool", "21"}}));
  EXPECT_TRUE(heard_.empty());
  auto usage = Defaults<ullm_usage>();
  Must(ullm_session_usage(session_.get(), &usage));
  EXPECT_EQ(usage.prompt_tokens,
            Tokenize("<tool_call>Hi<tool_call>\n" + call + "\n</tool_call>21").size() - 1);
}

TEST_F(ApiTools, ACallThatIsCutShortIsNotMade) {
  options_.max_tokens = 30;
  Must(Reply({{"user", "Hi"}}));
  EXPECT_EQ(reason_, ULLM_STOP_MAX_TOKENS);
  EXPECT_TRUE(heard_.empty());
}

TEST_F(ApiTools, RefusalsNameTheCause) {
  EXPECT_TRUE(
      Refused(Reply({{"user", "Hi"}, {"tool", "21"}}), ULLM_ERROR_ARGUMENT, "no 'tool_call'"));
  EXPECT_TRUE(Refused(ullm_chat(session_.get(), "Hi", &options_, Ignore, nullptr, nullptr),
                      ULLM_ERROR_ARGUMENT, "only ullm_reply"));
  Must(ullm_chat_reset(session_.get(), nullptr, "chatml"));
  EXPECT_TRUE(Refused(Reply({{"user", "Hi"}}), ULLM_ERROR_UNSUPPORTED, "has no tools"));
  options_.tools = "[";
  EXPECT_TRUE(Refused(Reply({{"user", "Hi"}}), ULLM_ERROR_MALFORMED, "`tools`"));
  options_.tool_call = nullptr;
  EXPECT_TRUE(Refused(Reply({{"user", "Hi"}}), ULLM_ERROR_ARGUMENT, "`tool_call`"));
}

}  // namespace
}  // namespace ullm::api_tools_test
