#ifndef PLATFORM_MACOSX_RUNTIME_START_H_
#define PLATFORM_MACOSX_RUNTIME_START_H_

namespace ullm::darwin {

// The process's NAME=value strings, with a null after the last.
inline char** environment = nullptr;

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_RUNTIME_START_H_
