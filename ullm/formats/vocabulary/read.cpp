#include "ullm/formats/vocabulary/read.h"

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/vocabulary/tokenizer_bin.h"
#include "ullm/formats/vocabulary/tokenizer_json.h"
#include "ullm/formats/vocabulary/tokenizer_model.h"

namespace ullm {
namespace {

Vocabulary ReadByContent(const Blob& file) {
  if (LooksLikeTokenizerBin(file.bytes)) return ReadTokenizerBin(file.bytes);
  if (LooksLikeTokenizerJson(file.bytes)) return ReadTokenizerJson(file.bytes);
  if (LooksLikeTokenizerModel(file.bytes)) return ReadTokenizerModel(file);
  RefuseWrongFile(file.bytes);
  Fail(Fault::kMalformed,
       "it is not a tokenizer; give a tokenizer.bin, tokenizer.model or tokenizer.json");
}

}  // namespace

Vocabulary ReadTokenizer(const Blob& file) {
  Vocabulary vocabulary = ReadByContent(file);
  Validate(vocabulary);
  return vocabulary;
}

Vocabulary ReadTokenizerFile(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] { return ReadTokenizer(file); });
}

}  // namespace ullm
