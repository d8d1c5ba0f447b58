#include "ullm/formats/load.h"

#include <optional>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/formats/checks/validate.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/gguf/read.h"
#include "ullm/formats/huggingface/folder.h"
#include "ullm/formats/huggingface/safetensors.h"
#include "ullm/formats/llama2c/read.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

enum class Kind : uint8_t { kFolder, kGguf, kLlama2c, kOther };

// What a path turned out to name.
struct Source {
  std::string path;
  Kind kind = Kind::kFolder;
  Blob file;            // Unless it is a folder.
  std::string folder;   // Itself, or the one that it is in.
  std::string weights;  // If the folder was named through a safetensors file, that file's name.
};

// A v0 checkpoint has no magic number, so only tests that are surer than its own come before it.
Kind Recognise(Bytes file) {
  if (gguf::HasMagic(file)) return Kind::kGguf;
  if (huggingface::LooksLikeSafetensors(file)) return Kind::kFolder;
  if (LooksLikeLlama2c(file)) return Kind::kLlama2c;
  RefuseWrongFile(file);
  return Kind::kOther;
}

Source Open(const std::string& path, Access access) {
  if (IsFolder(path)) return {path, Kind::kFolder, {}, path, {}};
  const std::string name = BaseName(path);
  if (huggingface::StandsForFolder(name) && Exists(path)) {
    return {path, Kind::kFolder, {}, FolderOf(path), {}};
  }
  const Blob file = LoadFile(path, access);
  const Kind kind = InFile(path, [&] { return Recognise(file.bytes); });
  if (kind == Kind::kFolder) return {path, kind, {}, FolderOf(path), name};
  return {path, kind, file, FolderOf(path), {}};
}

[[noreturn]] void RefuseAsModel(Bytes file) {
  constexpr size_t kShortestHeader = 28;
  const std::string_view head = AsText(file).substr(0, kShortestHeader);
  if (head.size() < kShortestHeader) {
    Fail(
        Fault::kMalformed,
        "it is too short for a model: expected at least {} bytes, found {} ({}); download it again",
        kShortestHeader, head.size(), Quote(head));
  }
  // Both binary tokenizer formats begin with this piece.
  if (head.find("<unk>") != std::string_view::npos) {
    Fail(Fault::kMalformed, "it is a tokenizer, not a model; give the model, and this after -z");
  }
  Fail(Fault::kMalformed,
       "it is not a GGUF, llama2.c or safetensors model, but {}begins {}; check the path, or "
       "download it again",
       head.starts_with('{') ? "JSON that " : "", Quote(head));
}

std::string WithoutExtension(const std::string& name) { return name.substr(0, name.rfind('.')); }

Checkpoint ReadModel(const Source& source, const LoadOptions& options) {
  const bool own_vocabulary = options.tokenizer_path.empty();
  if (source.kind == Kind::kFolder) {
    Checkpoint checkpoint = huggingface::ReadFolder(source.folder, source.weights, options.access);
    if (const std::string name = BaseName(source.folder); name != "." && name != "..") {
      checkpoint.name = name;
    }
    if (own_vocabulary && HasVocabulary(source.folder)) {
      checkpoint.vocabulary = ReadFolderVocabulary(source.folder);
      InFile(source.folder, [&] { RefuseSurplusPieces(checkpoint.vocabulary, checkpoint.shape); });
    }
    return checkpoint;
  }
  Checkpoint checkpoint = InFile(source.path, [&] {
    if (source.kind == Kind::kOther) RefuseAsModel(source.file.bytes);
    return source.kind == Kind::kGguf ? gguf::ReadCheckpoint(source.file, own_vocabulary)
                                      : ReadLlama2c(source.file);
  });
  if (checkpoint.name.empty()) checkpoint.name = WithoutExtension(BaseName(source.path));
  checkpoint.files = {source.path};
  return checkpoint;
}

// From anything that holds a vocabulary of its own.
Vocabulary ReadVocabulary(const Source& source) {
  if (source.kind == Kind::kGguf) {
    return InFile(source.path, [&] { return gguf::ReadVocabulary(source.file); });
  }
  if (source.kind == Kind::kLlama2c) {
    Fail(Fault::kMalformed, "{}: it is a llama2.c model, not a tokenizer; give its tokenizer.bin",
         source.path);
  }
  if (source.kind != Kind::kFolder) {
    return InFile(source.path, [&] { return ReadTokenizer(source.file); });
  }
  Vocabulary vocabulary = ReadFolderVocabulary(source.folder);
  huggingface::AddFolderTokens(source.folder, vocabulary);
  return vocabulary;
}

void UseTokenizer(const std::string& path, bool allow_spare_rows, Checkpoint& checkpoint) {
  Vocabulary vocabulary = ReadVocabulary(Open(path, Access::kMap));
  const size_t pieces = vocabulary.pieces.size();
  const size_t rows = checkpoint.shape.vocab;
  if (pieces > rows || (pieces < rows && !allow_spare_rows)) {
    Fail(Fault::kMalformed,
         "{}: it has {} tokens, but {} has {}; name the model's own tokenizer with -z", path,
         pieces, checkpoint.path, rows);
  }
  checkpoint.vocabulary = std::move(vocabulary);
  checkpoint.tokenizer_path = path;
  checkpoint.files.push_back(path);
}

// llama2.c calls a tokenizer that it has trained after its size.
std::vector<std::string> TokenizerCandidates(const Source& model, size_t vocab) {
  std::vector<std::string> paths;
  for (const std::string& folder : {model.folder, std::string(".")}) {
    for (const std::string& name :
         {std::string("tokenizer.bin"), Format("tok{}.bin", vocab), std::string("tokenizer.model"),
          Format("tok{}.model", vocab), std::string("tokenizer.json")}) {
      if (std::string path = JoinPath(folder, name); Exists(path)) paths.push_back(std::move(path));
    }
  }
  return paths;
}

// Size is the only sign that a tokenizer which nobody named belongs to the model, so it must be
// exact. If none fits, the first one's fault is the likeliest thing to mend.
void SeekTokenizer(const Source& model, bool needed, Checkpoint& checkpoint) {
  std::optional<Error> first_fault;
  for (const std::string& path : TokenizerCandidates(model, checkpoint.shape.vocab)) {
    try {
      return UseTokenizer(path, /*allow_spare_rows=*/false, checkpoint);
    } catch (const Error& error) {
      if (!first_fault) first_fault = error;
    }
  }
  if (!needed) return;
  if (first_fault) throw Error(*first_fault);
  Fail(Fault::kIo,
       "{}: it needs a tokenizer of {} tokens, and there is no tokenizer.bin, tok{}.bin, "
       "tokenizer.model or tokenizer.json beside it or in the working folder; name one with -z",
       model.path, checkpoint.shape.vocab, checkpoint.shape.vocab);
}

Checkpoint Load(const Source& model, const LoadOptions& options) {
  Checkpoint checkpoint = ReadModel(model, options);
  checkpoint.path = model.path;
  if (!options.tokenizer_path.empty()) {
    UseTokenizer(options.tokenizer_path, model.kind != Kind::kLlama2c, checkpoint);
  } else if (checkpoint.vocabulary.pieces.empty()) {
    SeekTokenizer(model, options.needs_vocabulary, checkpoint);
  }
  if (model.kind == Kind::kFolder)
    huggingface::AddFolderTokens(model.folder, checkpoint.vocabulary);
  return checkpoint;
}

}  // namespace

Checkpoint LoadCheckpoint(const std::string& path, const LoadOptions& options) {
  return Load(Open(path, options.access), options);
}

Vocabulary LoadVocabulary(const std::string& path) {
  const Source source = Open(path, Access::kMap);
  return source.kind == Kind::kLlama2c ? Load(source, {}).vocabulary : ReadVocabulary(source);
}

}  // namespace ullm
