#ifndef ULLM_BASE_SINK_H_
#define ULLM_BASE_SINK_H_

#include <cstddef>
#include <functional>

#include "ullm/base/byte_order.h"

namespace ullm {

// Takes a file as it is made, a piece at a time. It may throw to stop the work.
using Sink = std::function<void(Bytes piece)>;

// The usual size of a piece: few system calls, and it stays in a G4's cache.
inline constexpr size_t kSinkPieceBytes = size_t{128} << 10;

}  // namespace ullm

#endif  // ULLM_BASE_SINK_H_
