// Downloads that were given their full size at the start and never finished, so that zeros stand
// where the rest should be.
#ifndef ULLM_FORMATS_CHECKS_UNFINISHED_H_
#define ULLM_FORMATS_CHECKS_UNFINISHED_H_

#include <string>

#include "ullm/base/error.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

// Refuses a model whose weights turn to zeros in the middle of a tensor and stay so past its end.
// In a sound file it reads a few pages. Errors name the file.
void RefuseUnfinished(const Checkpoint& checkpoint);

// Throws `error` for the file at `path`, with a word on unfinished downloads if it looks like one.
[[noreturn]] void RefuseFile(const std::string& path, Bytes file, const Error& error);

// As InFile, for `work` that parses `file`.
template <class Work>
auto InModelFile(const std::string& path, Bytes file, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    RefuseFile(path, file, error);
  }
}

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKS_UNFINISHED_H_
