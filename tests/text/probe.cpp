// usage: text_probe VOCABULARY < TEXTS
//
// Answers a JSON list of texts with a JSON list of their ids, and of what those decode to.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/formats/load.h"
#include "ullm/text/tokenizer.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const ullm::Vocabulary vocabulary = ullm::LoadVocabulary(argv[1]);
  const ullm::Tokenizer tokenizer(vocabulary);
  ullm::json::Value answers = ullm::json::Value::array();
  for (const ullm::json::Value& text : ullm::json::Parse(ullm::LoadFile("/dev/stdin").bytes)) {
    const std::vector<ullm::Token> ids = tokenizer.Encode(text.get_ref<const std::string&>());
    answers.push_back({{"ids", ids}, {"text", tokenizer.Decode(ids, /*starts_text=*/true)}});
  }
  return std::puts(ullm::json::Dump(answers).c_str()) < 0 ? 1 : 0;
}
