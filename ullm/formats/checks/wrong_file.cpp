#include "ullm/formats/checks/wrong_file.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "ullm/base/error.h"

namespace ullm {
namespace {

struct Signature {
  std::string_view start;
  std::string_view also;  // Must be in the first 512 bytes.
  std::string_view description;
};

constexpr std::string_view kWebPage =
    "an HTML page; download the file itself, not the page that shows it";
constexpr std::string_view kPyTorch =
    "a PyTorch file (a .pt, .pth or .bin pickle); get the model as safetensors or GGUF, or export "
    "it with llama2.c's export.py";

// The first match is reported.
constexpr std::array<Signature, 8> kSignatures = {{
    {"version ", "git-lfs", "a Git LFS pointer; run git lfs pull, or download the file itself"},
    {"<", "html", kWebPage},
    {"<", "HTML", kWebPage},
    {"PK\x03\x04", ".pkl", kPyTorch},
    {"\x80\x02\x8a\x0a", "", kPyTorch},
    {"PK\x03\x04", "", "a zip archive (as PyTorch .pt files are too); unpack it first"},
    {"\x1f\x8b\x08", "", "a gzip file; unpack it first with gunzip"},
    {"tjgg", "", "a GGML file, from before GGUF; download the model's GGUF"},
}};

}  // namespace

void RefuseWrongFile(Bytes file) {
  if (file.empty()) Fail(Fault::kMalformed, "it is empty (0 bytes); download it again");
  constexpr size_t kHeadBytes = 512;
  constexpr std::string_view kBlanksAndBom = " \t\r\n\xef\xbb\xbf";
  std::string_view head = AsText(file).substr(0, kHeadBytes);
  const size_t text = head.find_first_not_of(kBlanksAndBom);
  if (text != std::string_view::npos && head[text] == '<') head.remove_prefix(text);
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start) && head.find(signature.also) != std::string_view::npos) {
      Fail(Fault::kMalformed, "it is {}", signature.description);
    }
  }
}

}  // namespace ullm
