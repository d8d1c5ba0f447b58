#include "ullm/kernels/kernels.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/error.h"
#include "ullm/kernels/sets.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

std::vector<const Kernels*> FindKernels() {
  [[maybe_unused]] const platform::CpuFeatures cpu = platform::Features();
  std::vector<const Kernels*> sets;
#ifdef ULLM_HAS_VSX
  if (cpu.vsx) sets.push_back(&kVsxKernels);
#endif
#ifdef ULLM_HAS_ALTIVEC
  if (cpu.altivec) sets.push_back(&kAltivecKernels);
#endif
#ifdef ULLM_HAS_AVX2
  if (cpu.avx2) sets.push_back(&kAvx2Kernels);
#endif
  sets.push_back(&kScalarKernels);
  return sets;
}

const ProductKernels& KernelsOf(const Kernels& kernels, TensorType type) {
  return kernels.products[static_cast<size_t>(type)];
}

// A kernel unpacks part of some quantised rows there, or widens four whole rows of floats.
size_t KernelScratchBytes(size_t columns) {
  return std::max(kUnpackedBytes, 4 * RoundUp(columns, kRowGroup) * sizeof(float));
}

void DecodeAndMultiply(const Kernels& kernels, const Product& product) {
  const size_t columns = product.matrix->columns;
  std::byte* storage = product.scratch + KernelScratchBytes(columns);
  const std::span<float> values(reinterpret_cast<float*>(storage), kRowGroup * columns);
  for (size_t first = product.first_row; first < product.end_row; first += kRowGroup) {
    const size_t rows = std::min(kRowGroup, product.end_row - first);
    for (size_t row = 0; row < rows; ++row) {
      DecodeRow(*product.matrix, first + row, values.subspan(row * columns, columns));
    }
    const Matrix decoded = {.data = storage, .rows = rows, .columns = columns};
    Product part = product;
    part.matrix = &decoded;
    part.first_row = 0;
    part.end_row = rows;
    part.output += first;
    KernelsOf(kernels, decoded.type).multiply(part);
  }
}

}  // namespace

std::span<const Kernels* const> AvailableKernels() {
  static const std::vector<const Kernels*> sets = FindKernels();
  return sets;
}

const Kernels& ChooseKernels(std::string_view name) {
  std::string names = "auto";
  for (const Kernels* kernels : AvailableKernels()) {
    if (name == "auto" || name == kernels->name) return *kernels;
    names += Format(", {}", kernels->name);
  }
  Fail(Fault::kUnsupported, "there are no {} kernels for this CPU in this build; choose from: {}",
       Quote(name), names);
}

// The quantised kernels want one scale for each block of activations, and scales that do not
// straddle two vectors. Only llama2.c's smallest models and a GGUF aligned to 1 or 2 fail that.
bool NeedsDecoding(const Matrix& matrix) {
  if (matrix.type == TensorType::kInt8) {
    return matrix.columns % kInputBlockValues != 0 || matrix.group < kInputBlockValues ||
           !std::has_single_bit(matrix.group);
  }
  const TypeInfo& info = InfoOf(matrix.type);
  const size_t alignment = info.block_bytes % 4 == 0 ? 4 : 2;
  return info.block_values > 1 && reinterpret_cast<uintptr_t>(matrix.data) % alignment != 0;
}

InputQuantizer InputQuantizerFor(const Kernels& kernels, const Matrix& matrix) {
  return NeedsDecoding(matrix) ? nullptr : KernelsOf(kernels, matrix.type).quantize;
}

void Multiply(const Kernels& kernels, const Product& product) {
  if (NeedsDecoding(*product.matrix)) return DecodeAndMultiply(kernels, product);
  KernelsOf(kernels, product.matrix->type).multiply(product);
}

size_t ProductScratchBytes(size_t columns) {
  return KernelScratchBytes(columns) + kRowGroup * columns * sizeof(float);
}

}  // namespace ullm
