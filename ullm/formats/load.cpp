#include "ullm/formats/load.h"

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/formats/huggingface/folder.h"
#include "ullm/formats/llama2c.h"
#include "ullm/formats/vocabulary/read.h"

namespace ullm {
namespace {

enum class Kind : uint8_t { kFolder, kGguf, kLlama2c, kOther };

// The file or folder that a path names.
struct Source {
  std::string path;
  Kind kind = Kind::kFolder;
  Blob file;            // Unless it is a folder.
  std::string folder;   // Itself, or the one that it is in.
  std::string weights;  // If the folder was named through a safetensors file, that file's name.
  std::vector<std::string> parts = {};  // For a split GGUF. `file` is the first of them.
};

// A v0 checkpoint has no magic number, so formats that have one are tried first.
Kind Recognise(Bytes file) {
  if (gguf::HasMagic(file)) return Kind::kGguf;
  if (huggingface::LooksLikeSafetensors(file)) return Kind::kFolder;
  if (LooksLikeLlama2c(file)) return Kind::kLlama2c;
  RefuseWrongFile(file);
  return Kind::kOther;
}

Blob LoadPart(const std::vector<std::string>& parts, size_t index, Access access) {
  if (!Exists(parts[index])) {
    Fail(Fault::kIo, "{}: it is missing, and is part {} of a GGUF that is split in {}; download it",
         parts[index], index + 1, parts.size());
  }
  return LoadFile(parts[index], access);
}

Source Open(const std::string& given, Access access) {
  const std::string path = IsFolder(given) ? huggingface::ResolveCacheFolder(given) : given;
  if (IsFolder(path)) return {path, Kind::kFolder, {}, path, {}};
  const std::string name = BaseName(path);
  if (huggingface::StandsForFolder(name) && Exists(path)) {
    return {path, Kind::kFolder, {}, FolderOf(path), {}};
  }
  const Blob file = LoadFile(path, access);
  const Kind kind = InFile(path, [&] { return Recognise(file.bytes); });
  if (kind == Kind::kFolder) return {path, kind, {}, FolderOf(path), name};
  std::vector<std::string> parts = gguf::PartPaths(path);
  if (kind == Kind::kGguf && parts.size() > 1 &&
      InModelFile(path, file.bytes, [&] { return gguf::Container(file.bytes).part_count(); }) > 1) {
    const Blob first = parts[0] == path ? file : LoadPart(parts, 0, access);
    return {parts[0], kind, first, FolderOf(path), {}, parts};
  }
  return {path, kind, file, FolderOf(path), {}};
}

[[noreturn]] void RefuseAsModel(Bytes file) {
  constexpr size_t kShortestHeader = 28;
  const std::string_view head = AsText(file).substr(0, kShortestHeader);
  if (head.size() < kShortestHeader) {
    FailCorrupt("it is too short for a model: expected at least {} bytes, found {} ({})",
                kShortestHeader, head.size(), Quote(head));
  }
  // Both binary tokenizer formats begin with this piece.
  if (head.find("<unk>") != std::string_view::npos) {
    Fail(Fault::kMalformed, Setting::kTokenizer,
         "it is a tokenizer, not a model; give the model first");
  }
  Fail(Fault::kMalformed,
       "it is not a GGUF, llama2.c or safetensors model, but {}begins {}; check the path, or "
       "download it again",
       head.starts_with('{') ? "JSON that " : "", Quote(head));
}

Checkpoint ReadFile(const Source& source, const LoadOptions& options) {
  const Blob& file = source.file;
  std::vector<Blob> parts = {file};
  for (size_t i = 0; i < source.parts.size(); ++i) {
    if (i > 0) parts.push_back(LoadPart(source.parts, i, options.access));
    InModelFile(source.parts[i], parts[i].bytes,
                [&] { gguf::RequirePart(parts[i].bytes, i, file.bytes); });
  }
  Checkpoint checkpoint = InModelFile(source.path, file.bytes, [&] {
    if (source.kind == Kind::kOther) RefuseAsModel(file.bytes);
    if (source.kind == Kind::kLlama2c) return ReadLlama2c(file);
    return gguf::ReadCheckpoint(parts, options.tokenizer_path.empty());
  });
  for (std::string& warning : checkpoint.warnings) warning.insert(0, source.path + ": ");
  const std::string name = BaseName(source.path);
  if (checkpoint.name.empty()) checkpoint.name = name.substr(0, name.rfind('.'));
  checkpoint.files = source.parts.empty() ? std::vector{source.path} : source.parts;
  return checkpoint;
}

// From anything that holds a vocabulary of its own.
Vocabulary ReadVocabulary(const Source& source) {
  if (source.kind == Kind::kFolder) {
    Vocabulary vocabulary = ReadFolderVocabulary(source.folder);
    huggingface::AddFolderTokens(source.folder, vocabulary);
    return vocabulary;
  }
  return InFile(source.path, [&] {
    if (source.kind == Kind::kLlama2c) {
      Fail(Fault::kMalformed, "it is a llama2.c model, not a tokenizer; give its tokenizer.bin");
    }
    if (source.kind == Kind::kOther) return ReadTokenizer(source.file);
    return gguf::ReadVocabulary(gguf::Container(source.file.bytes), source.file.owner);
  });
}

void UseTokenizer(const std::string& path, bool exact_size, Checkpoint& checkpoint) {
  Vocabulary vocabulary = ReadVocabulary(Open(path, Access::kMap));
  const size_t rows = checkpoint.shape.vocab;
  if (exact_size && vocabulary.pieces.size() != rows) {
    Fail(Fault::kMalformed, Setting::kTokenizer, "{}: it has {} tokens, but {} has {}", path,
         vocabulary.pieces.size(), checkpoint.path, rows);
  }
  InFile(path, [&] { FitVocabulary(rows, vocabulary); });
  checkpoint.vocabulary = std::move(vocabulary);
  checkpoint.tokenizer_path = path;
  checkpoint.files.push_back(path);
}

// Only its size shows that an unnamed tokenizer belongs to the model, so that must be exact. If no
// candidate fits, the first one's error is reported.
void SeekTokenizer(const Source& model, bool needed, Checkpoint& checkpoint) {
  // llama2.c's users keep theirs in the working folder, and it names a trained one after its size.
  std::vector<std::string> folders = {model.folder};
  if (model.kind == Kind::kLlama2c) folders.emplace_back(".");
  const size_t size = checkpoint.shape.vocab;
  const std::array<std::string, 5> names = {"tokenizer.bin", Format("tok{}.bin", size),
                                            "tokenizer.model", Format("tok{}.model", size),
                                            "tokenizer.json"};
  std::optional<Error> first_fault;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      try {
        if (!Exists(JoinPath(folder, name))) continue;
        UseTokenizer(JoinPath(folder, name), /*exact_size=*/true, checkpoint);
        if (folder == model.folder) return;
        checkpoint.vocabulary.warnings.emplace_back(
            "it is used as the tokenizer, as there is none beside the model");
        return;
      } catch (const Error& error) {
        if (!first_fault) first_fault = error;
      }
    }
  }
  if (!needed) return;
  if (first_fault) throw Error(*first_fault);
  Fail(Fault::kIo, Setting::kTokenizer,
       "{}: it needs a tokenizer of {} tokens, and there is no tokenizer.bin, tok{}.bin, "
       "tokenizer.model or tokenizer.json beside it{}",
       model.path, size, size, folders.size() > 1 ? " or in the working folder" : "");
}

Checkpoint Load(const Source& model, const LoadOptions& options) {
  Checkpoint checkpoint = model.kind == Kind::kFolder
                              ? huggingface::ReadFolder(model.folder, model.weights, options)
                              : ReadFile(model, options);
  checkpoint.path = model.path;
  if (!options.tokenizer_path.empty()) {
    UseTokenizer(options.tokenizer_path, model.kind == Kind::kLlama2c, checkpoint);
  } else if (checkpoint.vocabulary.pieces.empty()) {
    SeekTokenizer(model, options.needs_vocabulary, checkpoint);
  }
  RefuseUnfinished(checkpoint);

  Vocabulary& vocabulary = checkpoint.vocabulary;
  if (model.kind == Kind::kFolder && !vocabulary.pieces.empty()) {
    huggingface::AddFolderTokens(model.folder, vocabulary);
  }
  const std::string& origin =
      checkpoint.tokenizer_path.empty() ? model.path : checkpoint.tokenizer_path;
  for (const std::string& warning : vocabulary.warnings) {
    checkpoint.warnings.push_back(Format("{}: {}", origin, warning));
  }
  return checkpoint;
}

}  // namespace

Checkpoint LoadCheckpoint(const std::string& path, const LoadOptions& options) {
  return Load(Open(path, options.access), options);
}

Vocabulary LoadVocabulary(const std::string& path) {
  const Source source = Open(path, Access::kMap);
  if (source.kind != Kind::kLlama2c) return ReadVocabulary(source);
  Checkpoint checkpoint = Load(source, {});
  checkpoint.vocabulary.warnings = checkpoint.warnings;
  return std::move(checkpoint.vocabulary);
}

}  // namespace ullm
