#ifndef ULLM_TEXT_UNICODE_RUNS_H_
#define ULLM_TEXT_UNICODE_RUNS_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <span>

namespace ullm {

// A property of every code point, stored as runs of equal value. Each run is its first code times
// 256, plus the value.
constexpr uint8_t FindInRuns(std::span<const uint32_t> runs, char32_t code) {
  return static_cast<uint8_t>(*std::prev(std::ranges::upper_bound(runs, code << 8 | 0xFFU)));
}

}  // namespace ullm

#endif  // ULLM_TEXT_UNICODE_RUNS_H_
