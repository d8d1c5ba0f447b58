#include "ullm/formats/huggingface/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ullm/base/checked.h"
#include "ullm/base/reader.h"
#include "ullm/formats/checks/validate.h"
#include "ullm/formats/json/document.h"
#include "ullm/tensor/type.h"

namespace ullm::huggingface {
namespace {

constexpr std::string_view kNotATensor = "__metadata__";

struct Entry {
  const std::string& name;
  const json::Value& fields;
};

[[noreturn]] void RefuseField(const Entry& entry, std::string_view field) {
  Fail(Fault::kMalformed, "the tensor {} has an impossible {}, {}; download it again",
       Quote(entry.name), field, Quote(json::Dump(json::Member(entry.fields, field))));
}

std::vector<uint64_t> ReadSizes(const Entry& entry, std::string_view field) {
  const json::Value& array = json::Member(entry.fields, field);
  if (!array.is_array()) RefuseField(entry, field);
  std::vector<uint64_t> sizes;
  for (const json::Value& element : array) {
    const int64_t size = json::AsInteger(element).value_or(-1);
    if (size < 0) RefuseField(entry, field);
    sizes.push_back(static_cast<uint64_t>(size));
  }
  return sizes;
}

struct Offsets {
  uint64_t begin;
  uint64_t end;
};

Offsets ReadOffsets(const Entry& entry) {
  const std::vector<uint64_t> offsets = ReadSizes(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) RefuseField(entry, "data_offsets");
  return {offsets[0], offsets[1]};
}

TensorType ReadType(const Entry& entry) {
  const std::string_view name = json::FindString(entry.fields, "dtype").value_or("");
  if (name == "F32") return TensorType::kF32;
  if (name == "F16") return TensorType::kF16;
  if (name == "BF16") return TensorType::kBf16;
  Fail(Fault::kUnsupported,
       "the tensor {} has the type {}, which ullm cannot run; download the F32, F16 or BF16 model",
       Quote(entry.name), Quote(name));
}

// The caller has checked that the offsets lie within `data`.
StoredTensor ReadTensor(const Entry& entry, Bytes data) {
  const auto [begin, end] = ReadOffsets(entry);
  StoredTensor tensor = {entry.name, ReadSizes(entry, "shape"), ReadType(entry),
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
  const json::Value header = json::Parse(reader.Take(reader.Read<uint64_t>()));
  if (!header.is_object()) {
    Fail(Fault::kMalformed, "its header is not a list of tensors; download it again");
  }
  uint64_t size = reader.offset();
  for (const auto& [name, fields] : header.items()) {
    if (name != kNotATensor) {
      size = std::max(size, reader.offset() + ReadOffsets({name, fields}).end);
    }
  }
  if (size > file.size()) RefuseSize(size, file.size());

  std::vector<StoredTensor> tensors;
  for (const auto& [name, fields] : header.items()) {
    if (name != kNotATensor) {
      tensors.push_back(ReadTensor({name, fields}, file.subspan(reader.offset())));
    }
  }
  return tensors;
}

}  // namespace ullm::huggingface
