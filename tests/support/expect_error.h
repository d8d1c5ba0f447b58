#ifndef TESTS_SUPPORT_EXPECT_ERROR_H_
#define TESTS_SUPPORT_EXPECT_ERROR_H_

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "ullm/base/error.h"

namespace ullm {

// Holds if `work` throws an Error of this fault whose message has each of `words` in it.
template <class Work>
testing::AssertionResult Fails(const Work& work, Fault fault,
                               std::initializer_list<std::string_view> words) {
  try {
    work();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.fault() != fault) return testing::AssertionFailure() << "wrong fault: " << message;
    for (const std::string_view word : words) {
      if (message.find(word) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << word << "' is not in: " << message;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace ullm

#endif  // TESTS_SUPPORT_EXPECT_ERROR_H_
