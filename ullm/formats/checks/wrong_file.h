// Files that people download by mistake in place of a model or a tokenizer.
#ifndef ULLM_FORMATS_CHECKS_WRONG_FILE_H_
#define ULLM_FORMATS_CHECKS_WRONG_FILE_H_

#include "ullm/base/byte_order.h"

namespace ullm {

// If `file` is empty, a web page, a Git LFS pointer, an archive or the like, throws an Error that
// says so, and what to do about it.
void RefuseWrongFile(Bytes file);

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKS_WRONG_FILE_H_
