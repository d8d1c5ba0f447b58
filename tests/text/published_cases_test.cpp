// llama.cpp's tokenizer cases, on the vocabularies that it publishes with them.

#include <gtest/gtest.h>

#include <iterator>
#include <sstream>

#include "tests/support/files.h"
#include "ullm/base/file.h"
#include "ullm/formats/load.h"
#include "ullm/text/tokenizer.h"

namespace ullm {
namespace {

void CheckPublishedCases(const std::string& name, size_t published_size) {
  const auto path = TestData(name);
  if (!path) GTEST_SKIP() << name << " is not in ULLM_TEST_DATA";
  if (const size_t size = LoadFile(*path).bytes.size(); size != published_size) {
    GTEST_SKIP() << *path << " has " << size << " bytes, but llama.cpp's has " << published_size;
  }
  const Vocabulary vocabulary = LoadVocabulary(*path);
  const Tokenizer tokenizer(vocabulary);

  constexpr std::string_view kSeparator = "\n__ggml_vocab_test__\n";
  const Blob input = LoadFile(*path + ".inp");
  std::string_view texts = AsText(input.bytes);
  std::ifstream answers(*path + ".out");
  int count = 0;
  for (std::string line; std::getline(answers, line); ++count) {
    const std::string_view text = texts.substr(0, texts.find(kSeparator));
    texts.remove_prefix(std::min(text.size() + kSeparator.size(), texts.size()));
    std::istringstream ids(line);
    EXPECT_EQ(tokenizer.Encode(text), std::vector<Token>(std::istream_iterator<Token>(ids), {}))
        << text;
  }
  EXPECT_EQ(count, 46);
}

TEST(PublishedCases, Llama2) { CheckPublishedCases("ggml-vocab-llama-spm.gguf", 723869); }
TEST(PublishedCases, Gpt2) { CheckPublishedCases("ggml-vocab-gpt-2.gguf", 1766807); }
TEST(PublishedCases, Llama3) { CheckPublishedCases("ggml-vocab-llama-bpe.gguf", 7818140); }

}  // namespace
}  // namespace ullm
