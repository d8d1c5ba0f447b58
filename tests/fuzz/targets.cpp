#include "tests/fuzz/targets.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/schema_targets.h"
#include "tests/server/fuzz_targets.h"
#include "tests/support/chain_model.h"
#include "tests/support/files.h"
#include "tests/support/session.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/base/utf8.h"
#include "ullm/chat/request.h"
#include "ullm/chat/template.h"
#include "ullm/formats/llama2c.h"
#include "ullm/formats/load.h"
#include "ullm/formats/vocabulary/read.h"
#include "ullm/model/kv_cache.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm::fuzz {
namespace {

void UseModel(const std::string& path) {
  Exercise(LoadCheckpoint(path, {.tokenizer_path = "", .needs_vocabulary = false}));
}

void UseVocabulary(const std::string& path) { Exercise(LoadVocabulary(path)); }

void UseLlama2c(const std::string& path) {
  UseModel(path);
  const Blob file = LoadFile(path);
  size_t size = 0;
  InFile(path, [&] { SwapLlama2c(file.bytes, [&](Bytes bytes) { size += bytes.size(); }); });
  Require(size == file.bytes.size(), "swapping keeps a checkpoint's size");
}

void UseTokenizerBin(const std::string& path) {
  UseVocabulary(path);
  const Blob file = LoadFile(path);
  Require(std::ranges::equal(SwapTokenizerBin(SwapTokenizerBin(file.bytes)), file.bytes),
          "swapping twice changes nothing");
}

void UseFolder(const std::string& folder) {
  Exists(JoinPath(folder, "config.json")) ? UseModel(folder) : UseVocabulary(folder);
}

// The context is so short that most conversations lose turns.
void UseTranscript(const std::string& path) {
  const Transcript transcript = LoadTranscript(path);
  SaveTranscript(path, transcript);
  Require(LoadTranscript(path) == transcript, "a saved transcript is the same");

  static const ChainModel kChain(ChainModel::Spelling("\nok", ChainModel::kTurnEnd));
  Engine engine(kChain.loaded(), OneThread(96));
  Request request = {.messages = transcript.messages,
                     .chat = {ReadTemplate("chatml")},
                     .sampling = {.temperature = 0}};
  if (IsUnanswered(request.messages)) Generate(engine, request);
  request.messages.push_back({"user", "Hi"});
  const Outcome reply = Generate(engine, request);
  const bool has_no_room = reply.reason == StopReason::kContextFull &&
                           reply.forgotten_turns + 1 == CountTurns(request.messages);
  Require(reply.text.ends_with("ok") || has_no_room, "a loaded chat goes on");
}

// The model has a windowed layer, which a context of 200 makes slide.
void UseCache(const std::string& path) {
  static const Model kModel([] {
    Checkpoint checkpoint = MakeRandomCheckpoint({.shape = {8, 8, 2, 2, 1, 4, 16, 200}});
    checkpoint.layers[0].config.window = 2;
    return checkpoint;
  }());
  Session session(kModel, {.context = 0, .threads = 1, .kernels = nullptr, .kv = KvType::kQ8});
  const std::string fault =
      CacheFile(path, 0).LoadBytes(LoadFile(path).bytes, session.cache, {}, false);
  session.Truncate(session.cache.context() - 1);
  session.Eval(std::array{Token{3}});

  CacheFile copy(Format("{}.copy", path), 0);
  copy.Save(session.cache);
  Require(copy.Load(session.cache).empty(), "a saved cache loads");
  if (!fault.empty()) Fail(Fault::kMalformed, "{}: {}", path, fault);
}

Vocabulary WithSpecials(Vocabulary vocabulary) {
  AddPiece(vocabulary, "<|im_end|>", PieceKind::kControl);
  AddPiece(vocabulary, "<tool>", PieceKind::kUserDefined);
  return vocabulary;
}

void EncodeAndDecode(const Tokenizer& tokenizer, std::string_view text) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  Utf8Stream stream;
  std::string decoded;
  std::string shown;
  bool first = true;
  for (const Token token : tokenizer.Encode(text)) {
    Require(vocabulary.pieces.at(token).kind != PieceKind::kControl, "text is never a control");
    const std::string bytes = tokenizer.Decode(token, std::exchange(first, false));
    decoded += bytes;
    shown += stream.Push(bytes);
  }
  const bool loses_marks = vocabulary.algorithm == Algorithm::kSentencePiece &&
                           text.find(kSpaceMark) != std::string_view::npos;
  // SentencePiece starts afresh after an added token, with a space.
  const bool gains_spaces = vocabulary.algorithm == Algorithm::kSentencePiece &&
                            text.find("<tool>") != std::string_view::npos;
  Require(decoded == text || loses_marks || gains_spaces, "decoding undoes encoding");
  Require(IsUtf8(shown + stream.Finish()), "what is streamed is whole characters");
}

void UseText(const std::string& path) {
  static const std::vector<std::string_view> kMerges = {"a a", "a b", "aa aa", "Ġ Ġ", "Ġ ab",
                                                        "Ċ Ċ", "3 3", "' s",   "Ã ¶"};
  static const std::array kVocabularies = {
      WithSpecials(SmallSentencePiece({"aa", "ab", "aaaa", "▁▁", "▁a", "▁ab", "ö", "株"})),
      WithSpecials(SmallByteLevel(Splitter::kGpt2, kMerges)),
      WithSpecials(SmallByteLevel(Splitter::kSmolLm, kMerges)),
      WithSpecials(SmallByteLevel(Splitter::kLlama3, kMerges))};
  static const std::vector<Tokenizer> kTokenizers(kVocabularies.begin(), kVocabularies.end());

  const Blob file = LoadFile(path);
  for (const Tokenizer& tokenizer : kTokenizers) EncodeAndDecode(tokenizer, AsText(file.bytes));
  const FileText prompt = InFile(path, [&] { return CleanText(file.bytes); });
  Require(!prompt.is_utf8 || IsUtf8(prompt.text), "a prompt that is not UTF-8 gets a warning");
}

// No bytes of the template can spell the control token, so only the request's could.
void UseTemplate(const std::string& path) {
  static const std::string kControl = "<\xF5\x01\xF6>";
  static const Vocabulary kVocabulary = [] {
    Vocabulary vocabulary = SmallSentencePiece();
    AddPiece(vocabulary, kControl, PieceKind::kControl);
    return vocabulary;
  }();
  static const Tokenizer kTokenizer(kVocabulary);
  std::string source = ReadTemplate(path);
  std::erase(source, '\xF5');
  const std::string text = Format(" a{0}\n\u682A {0}", kControl);
  const auto object =
      std::make_shared<const json::Value>(json::Value{{"x", {{text, {text, 1.5}}}}});
  Request request = {.chat = {source, true, object}, .continue_final_message = true};
  request.tools.emplace().definitions = object;
  const Message reply = {.role = "assistant",
                         .content = text,
                         .reasoning_content = text,
                         .tool_calls = {{text, text, R"({"a": [null, true]})"}}};
  const std::vector<Message> messages = {
      {"system", text}, {"user", text}, reply, {"tool", text}, reply};
  const ChatTemplate chat(kTokenizer, request);
  for (const size_t count : {2, 5}) {
    const PromptTokens prompt = chat.Render(std::span(messages).first(count), 1024);
    CheckStopTexts(prompt.format.end_markers);
    Require(std::ranges::count(prompt.tokens, kTokenizer.Find(kControl)) == 0,
            "a request's text is never a control token");
  }
}

// Returns the path for Target::use.
std::string WriteFiles(const Target& target, std::string_view input,
                       const TemporaryFolder& folder) {
  if (target.files.size() == 1) return folder.Write(target.files[0], AsBytes(input));
  for (const std::string_view name : target.files) {
    const size_t size = name == target.files.back() ? input.size() : input.find('\f');
    const std::string_view part = input.substr(0, size);
    if (!part.empty()) folder.Write(name, AsBytes(part));
    input.remove_prefix(std::min(part.size() + 1, input.size()));
  }
  return folder.path();
}

}  // namespace

std::span<const Target> Targets() {
  static const std::vector<Target> kTargets = {
      {"llama2c", {"model.bin"}, UseLlama2c},
      {"tokenizer_bin", {"tokenizer.bin"}, UseTokenizerBin},
      {"tokenizer_model", {"tokenizer.model"}, UseVocabulary},
      {"gguf", {"model.gguf"}, UseModel},
      {"safetensors", {"config.json", "model.safetensors"}, UseModel},
      {"json",
       {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
        "chat_template.jinja", "generation_config.json", "config.json",
        "model.safetensors.index.json", "shard.safetensors"},
       UseFolder},
      {"transcript", {"chat.json"}, UseTranscript},
      {"template", {"chat.jinja"}, UseTemplate},
      {"text", {"prompt.txt"}, UseText},
      {"cache", {"prompt.cache"}, UseCache},
      {"http_request", {"request.txt"}, UseHttpRequest},
      {"json_schema", {"schema.json"}, UseJsonSchema},
      {"pattern", {"pattern.txt"}, UsePattern},
      {"tool_calls", {"calls.txt"}, UseToolCalls},
  };
  return kTargets;
}

bool Accepts(const Target& target, std::string_view input) {
  const TemporaryFolder folder;
  try {
    target.use(WriteFiles(target, input, folder));
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    Require(IsSafeToShow(message) && message.find('\n') == std::string_view::npos,
            Format("a refusal is one clean line, unlike: {}", message));
    return false;
  }
}

}  // namespace ullm::fuzz
