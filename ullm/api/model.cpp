#include <algorithm>
#include <string>
#include <vector>

#include "ullm/api/boundary.h"

namespace ullm::api {
namespace {

LoadOptions ToLoadOptions(const ullm_model_options& options) {
  CheckFlags(options.flags, ULLM_MODEL_NO_MMAP);
  return {.tokenizer_path = options.tokenizer_path != nullptr ? options.tokenizer_path : "",
          .access = (options.flags & ULLM_MODEL_NO_MMAP) != 0 ? Access::kRead : Access::kMap};
}

std::string Detokenize(const LoadedModel& loaded, std::span<const Token> tokens, bool starts_text) {
  const size_t vocab = loaded.model.shape().vocab;
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) >= vocab) {
      Fail(Fault::kArgument, "token {} is not among the model's {}", token, vocab);
    }
  }
  return loaded.tokenizer.Decode(tokens, starts_text);
}

template <class T>
void Deliver(std::span<const T> result, std::span<T> buffer) {
  if (result.size() > buffer.size()) throw BufferTooSmall(result.size(), buffer.size());
  std::ranges::copy(result, buffer.begin());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ullm_status ullm_model_load(const char* path, const ullm_model_options* options,
                            ullm_model** model) {
  return Guarded([&] {
    *NotNull(model, "model") = nullptr;
    *model = new ullm_model{LoadModel(NotNull(path, "path"), ToLoadOptions(ReadOptions(options)))};
  });
}

void ullm_model_free(ullm_model* model) { delete model; }

const char* ullm_model_name(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.checkpoint().name.c_str() : nullptr;
}

size_t ullm_model_context(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.shape().context : 0;
}

size_t ullm_model_size(const ullm_model* model) {
  if (model == nullptr) return 0;
  const Checkpoint& checkpoint = model->loaded->model.checkpoint();
  uint64_t bytes = 0;
  for (const TensorId id : TensorsOf(checkpoint)) bytes += StorageBytes(WeightsOf(checkpoint, id));
  return static_cast<size_t>(bytes);
}

size_t ullm_model_vocabulary_size(const ullm_model* model) {
  return model != nullptr ? model->loaded->model.shape().vocab : 0;
}

const char* ullm_model_warning(const ullm_model* model, size_t index) {
  if (model == nullptr) return nullptr;
  const Checkpoint& checkpoint = model->loaded->model.checkpoint();
  for (const auto* warnings : {&checkpoint.warnings, &checkpoint.vocabulary.warnings}) {
    if (index < warnings->size()) return (*warnings)[index].c_str();
    index -= warnings->size();
  }
  return nullptr;
}

int ullm_model_is_end(const ullm_model* model, ullm_token token) {
  return model != nullptr && EndsText(model->loaded->tokenizer, token);
}

ullm_status ullm_tokenize(const ullm_model* model, const char* text, size_t length, int starts_text,
                          ullm_token* tokens, size_t capacity, size_t* count) {
  return Guarded([&] {
    *NotNull(count, "count") = 0;
    const Tokenizer& tokenizer = NotNull(model, "model")->loaded->tokenizer;
    const std::string_view input(ArrayOf(text, length, "text").data(), length);
    const auto result = starts_text != 0 ? EncodePrompt(tokenizer, input) : tokenizer.Encode(input);
    *count = result.size();
    Deliver<Token>(result, ArrayOf(tokens, capacity, "tokens"));
  });
}

ullm_status ullm_detokenize(const ullm_model* model, const ullm_token* tokens, size_t count,
                            int starts_text, char* text, size_t capacity, size_t* length) {
  return Guarded([&] {
    *NotNull(length, "length") = 0;
    const std::string result = Detokenize(*NotNull(model, "model")->loaded,
                                          ArrayOf(tokens, count, "tokens"), starts_text != 0);
    *length = result.size();
    Deliver<char>({result.c_str(), result.size() + 1}, ArrayOf(text, capacity, "text"));
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ullm::api
