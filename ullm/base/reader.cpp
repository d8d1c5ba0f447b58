#include "ullm/base/reader.h"

#include "ullm/base/error.h"

namespace ullm {

void Reader::FailShort(uint64_t size) const {
  Fail(Fault::kMalformed,
       "it is cut short or damaged: expected {} bytes at offset {}, found {}; download it again",
       size, offset_, remaining());
}

}  // namespace ullm
