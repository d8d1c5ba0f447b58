#ifndef TESTS_API_FIXTURE_H_
#define TESTS_API_FIXTURE_H_

#include <gtest/gtest.h>
#include <ullm/ullm.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/files.h"

namespace ullm {

using ModelHandle = std::unique_ptr<ullm_model, decltype(&ullm_model_free)>;
using SessionHandle = std::unique_ptr<ullm_session, decltype(&ullm_session_free)>;

template <class Options>
Options Defaults() {
  Options options{};
  options.size = sizeof(options);
  return options;
}

inline void Must(ullm_status status) {
  if (status != ULLM_OK) throw std::runtime_error(ullm_last_error());
}

inline testing::AssertionResult Refused(ullm_status status, ullm_status expected,
                                        std::string_view words) {
  const std::string_view message = ullm_last_error();
  if (status == expected && message.find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

inline ModelHandle OpenModel(const std::string& path, const ullm_model_options* options = nullptr) {
  ullm_model* model = nullptr;
  Must(ullm_model_load(path.c_str(), options, &model));
  return {model, ullm_model_free};
}

class Api : public testing::Test {
 protected:
  SessionHandle NewSession(size_t context = 0, size_t threads = 1) const {
    auto options = Defaults<ullm_session_options>();
    options.context = context;
    options.threads = threads;
    ullm_session* session = nullptr;
    Must(ullm_session_create(model_.get(), &options, &session));
    return {session, ullm_session_free};
  }

  std::vector<ullm_token> Tokenize(std::string_view text, bool starts_text = true) const {
    std::vector<ullm_token> tokens(text.size() + 4);
    size_t count = 0;
    Must(ullm_tokenize(model_.get(), text.data(), text.size(), starts_text, tokens.data(),
                       tokens.size(), &count));
    tokens.resize(count);
    return tokens;
  }

  std::string Detokenize(const std::vector<ullm_token>& tokens, bool starts_text) const {
    char text[256];
    size_t length = 0;
    Must(ullm_detokenize(model_.get(), tokens.data(), tokens.size(), starts_text, text,
                         sizeof(text), &length));
    return {text, length};
  }

  const std::string sample_ = SourcePath("sample/sample.gguf");
  ModelHandle model_ = OpenModel(sample_);
};

}  // namespace ullm

#endif  // TESTS_API_FIXTURE_H_
