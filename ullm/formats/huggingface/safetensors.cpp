#include "ullm/formats/huggingface/safetensors.h"

#include <algorithm>

#include "ullm/base/checked.h"
#include "ullm/base/reader.h"
#include "ullm/formats/checks/validate.h"
#include "ullm/formats/json/json.h"
#include "ullm/tensor/type.h"

namespace ullm::huggingface {
namespace {

constexpr std::string_view kNotATensor = "__metadata__";

[[noreturn]] void RefuseField(const Json::Member& entry, std::string_view field) {
  Fail(Fault::kMalformed, "the tensor {} has an impossible {}, {}; download it again",
       Quote(entry.key), field, Quote(entry.value[field].Dump()));
}

std::vector<uint64_t> ReadSizes(const Json::Member& entry, std::string_view field) {
  const Json::Array* array = entry.value[field].array();
  if (array == nullptr) RefuseField(entry, field);
  std::vector<uint64_t> sizes;
  for (const Json& element : *array) {
    const int64_t size = element.integer().value_or(-1);
    if (size < 0) RefuseField(entry, field);
    sizes.push_back(static_cast<uint64_t>(size));
  }
  return sizes;
}

struct Range {
  uint64_t begin;
  uint64_t end;
};

Range ReadRange(const Json::Member& entry) {
  const std::vector<uint64_t> offsets = ReadSizes(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) RefuseField(entry, "data_offsets");
  return {offsets[0], offsets[1]};
}

TensorType ReadType(const Json::Member& entry) {
  const std::string_view name = entry.value.FindString("dtype").value_or("");
  if (name == "F32") return TensorType::kF32;
  if (name == "F16") return TensorType::kF16;
  if (name == "BF16") return TensorType::kBf16;
  Fail(Fault::kUnsupported,
       "the tensor {} has the type {}, which ullm cannot run; download the F32, F16 or BF16 model",
       Quote(entry.key), Quote(name));
}

// `data` is known to hold every range.
StoredTensor ReadTensor(const Json::Member& entry, Bytes data) {
  const auto [begin, end] = ReadRange(entry);
  StoredTensor tensor = {entry.key, ReadSizes(entry, "shape"), ReadType(entry),
                         data.first(static_cast<size_t>(end)).subspan(static_cast<size_t>(begin))};
  uint64_t values = 1;
  for (const uint64_t extent : tensor.extents) values = CheckedMultiply(values, extent);
  if (const uint64_t bytes = StorageBytes(tensor.type, values); bytes != tensor.data.size()) {
    Fail(Fault::kMalformed, "the tensor {} has {} bytes, but its shape needs {}; download it again",
         Quote(tensor.name), tensor.data.size(), bytes);
  }
  return tensor;
}

}  // namespace

// A 64-bit length, whose upper half is zero in any real file, and then a JSON object.
bool LooksLikeSafetensors(Bytes file) {
  using std::string_view_literals::operator""sv;
  return file.size() > sizeof(uint64_t) && AsText(file).substr(4).starts_with("\0\0\0\0{"sv);
}

std::vector<StoredTensor> ReadSafetensors(Bytes file) {
  Reader reader(file, ByteOrder::kLittle);
  const Json header = ParseJson(reader.Take(reader.Read<uint64_t>()));
  if (header.object() == nullptr) {
    Fail(Fault::kMalformed, "its header is no list of tensors; download it again");
  }
  uint64_t size = reader.offset();
  for (const Json::Member& entry : *header.object()) {
    if (entry.key != kNotATensor) size = std::max(size, reader.offset() + ReadRange(entry).end);
  }
  if (size > file.size()) RefuseSize(size, file.size());

  std::vector<StoredTensor> tensors;
  for (const Json::Member& entry : *header.object()) {
    if (entry.key != kNotATensor)
      tensors.push_back(ReadTensor(entry, file.subspan(reader.offset())));
  }
  return tensors;
}

}  // namespace ullm::huggingface
