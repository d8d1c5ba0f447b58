#include "ullm/formats/checks/wrong_file.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "ullm/base/error.h"

namespace ullm {
namespace {

using namespace std::string_view_literals;

struct Impostor {
  std::string_view start;
  std::string_view also;  // Must come soon after.
  std::string_view verdict;
};

constexpr std::string_view kWebPage =
    "an HTML page; download the file itself, not the page that shows it";
constexpr std::string_view kPyTorch =
    "a PyTorch file (a .pt, .pth or .bin pickle); get the model as safetensors or GGUF, or export "
    "it with llama2.c's export.py";
constexpr std::string_view kOldGgml = "a GGML file, from before GGUF; download the model's GGUF";

// The first that matches is the answer.
constexpr std::array<Impostor, 16> kImpostors = {{
    {"version ", "git-lfs", "a Git LFS pointer; run git lfs pull, or download the file itself"},
    {"<", "html", kWebPage},
    {"<", "HTML", kWebPage},
    {"<?xml", "", "an XML document, perhaps a server's error; download it again"},
    {"PK\x03\x04", ".pkl", kPyTorch},
    {"\x80\x02\x8a\x0a", "", kPyTorch},
    {"PK\x03\x04", "", "a zip archive (as PyTorch .pt files are too); unpack it first"},
    {"\x1f\x8b\x08", "", "a gzip file; unpack it first with gunzip"},
    {"BZh", "1AY&SY", "a bzip2 file; unpack it first with bunzip2"},
    {"\xfd\x37zXZ", "", "an xz file; unpack it first with unxz"},
    {"\x28\xb5\x2f\xfd", "", "a zstd file; unpack it first with unzstd"},
    {"", "ustar\00000"sv, "a tar archive; unpack it first with tar xf"},
    {"", "ustar  \0"sv, "a tar archive; unpack it first with tar xf"},
    {"lmgg", "", kOldGgml},
    {"fmgg", "", kOldGgml},
    {"tjgg", "", kOldGgml},
}};

}  // namespace

void RefuseWrongFile(Bytes file) {
  if (file.empty()) Fail(Fault::kMalformed, "it is empty (0 bytes); download it again");
  constexpr size_t kTelling = 512;
  constexpr std::string_view kBlanksAndBom = " \t\r\n\xef\xbb\xbf";
  std::string_view head = AsText(file).substr(0, kTelling);
  const size_t text = head.find_first_not_of(kBlanksAndBom);
  if (text != std::string_view::npos && head[text] == '<') head.remove_prefix(text);
  for (const Impostor& impostor : kImpostors) {
    if (head.starts_with(impostor.start) && head.find(impostor.also) != std::string_view::npos) {
      Fail(Fault::kMalformed, "it is {}", impostor.verdict);
    }
  }
}

}  // namespace ullm
