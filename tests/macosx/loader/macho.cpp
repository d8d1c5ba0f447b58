// Maps a program by its load commands, as bsd/kern/mach_loader.c does.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

struct alignas(Word) Header {
  uint32_t magic;
  uint32_t cpu_type;
  uint32_t cpu_subtype;
  uint32_t file_type;
  uint32_t command_count;
  uint32_t commands_size;
  uint32_t flags;
};

struct Command {
  uint32_t kind;
  uint32_t size;
};

struct Segment {
  Command command;
  char name[16];
  Word address;
  Word size;
  Word file_offset;
  Word file_size;
  uint32_t max_protection;
  uint32_t protection;  // The same bits as Linux's.
  uint32_t section_count;
  uint32_t flags;
};

struct File {
  int handle;
  Word bytes;
  Word size;
};

Word page_zero_size = 0;

File OpenFile(const char* path) {
  const int handle = open(path, O_RDONLY);
  struct stat status {};
  if (handle < 0 || fstat(handle, &status) != 0) Refuse("cannot open %s", path);
  if ((status.st_mode & 0111) == 0) Refuse("%s is not marked as executable", path);
  const auto size = static_cast<Word>(status.st_size);
  if (size < sizeof(Header)) Refuse("%s is not a Mach-O file", path);
  return {handle, reinterpret_cast<Word>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, handle, 0)),
          size};
}

void CheckHeader(const Header& header, const File& file) {
  if (header.magic != (kIs64Bit ? 0xfeedfacf : 0xfeedface)) Refuse("this is not a Mach-O file");
  if (header.cpu_type != (kIs64Bit ? 0x01000012 : 18)) Refuse("the CPU type is not PowerPC");
  if (kIs64Bit && !machine.is_g5) Refuse("a 64-bit program needs a G5");
  const bool needs_g5 = header.cpu_subtype == 100;
  if (header.cpu_subtype != 0 && !(needs_g5 && machine.is_g5)) {
    Refuse("CPU subtype %u does not suit this CPU", header.cpu_subtype);
  }
  if (header.file_type != 2) Refuse("the file type is not MH_EXECUTE");
  if (header.commands_size > file.size - sizeof header) Refuse("the commands run past the file");
}

void ReplaceSystemCalls(const Segment& segment) {
  constexpr uint32_t kSystemCallOpcode = 17;
  auto* words = reinterpret_cast<uint32_t*>(segment.address);
  for (size_t i = 0; i < segment.file_size / sizeof *words; ++i) {
    if (words[i] == (kSystemCallOpcode << 26 | 2)) words[i] = kSystemCallTrap;
  }
}

void MapSegment(const Segment& segment, const File& file) {
  if (segment.file_offset > file.size || segment.file_size > file.size - segment.file_offset) {
    Refuse("segment %.16s runs past the file", segment.name);
  }
  // xnu takes a part of a page, but leaves in the rest whatever follows in the file.
  if ((segment.address | segment.size | segment.file_offset | segment.file_size) % kPageSize != 0) {
    Refuse("segment %.16s is not made of whole pages", segment.name);
  }
  if (segment.file_size > segment.size) Refuse("segment %.16s overflows", segment.name);
  if (segment.address == 0 && segment.protection == 0) {
    page_zero_size = segment.size;
    return;
  }
  auto* address = reinterpret_cast<void*>(segment.address);
  constexpr int kOpen = PROT_READ | PROT_WRITE;
  // Without MAP_FIXED, an address that is taken gives another.
  if (IsInPageZero(segment.address) ||
      mmap(address, segment.size, kOpen, MAP_PRIVATE | MAP_ANON, -1, 0) != address) {
    Refuse("segment %.16s overlaps another", segment.name);
  }
  memcpy(address, reinterpret_cast<void*>(file.bytes + segment.file_offset), segment.file_size);
  if ((segment.protection & PROT_EXEC) != 0) ReplaceSystemCalls(segment);
  mprotect(address, segment.size, static_cast<int>(segment.protection & segment.max_protection));
}

}  // namespace

bool IsInPageZero(Word address) { return address < page_zero_size; }

ThreadState LoadProgram(const char* path) {
  constexpr uint32_t kSegment = kIs64Bit ? 0x19 : 1;
  constexpr uint32_t kUnixThread = 5;
  const File file = OpenFile(path);
  const auto header = Peek<Header>(file.bytes);
  CheckHeader(header, file);

  ThreadState state{};
  int threads = 0;
  Word at = file.bytes + sizeof header;
  const Word end = at + header.commands_size;
  for (uint32_t i = 0; i < header.command_count; ++i) {
    const auto command = end - at < sizeof(Command) ? Command{} : Peek<Command>(at);
    if (command.size < sizeof command || command.size > end - at) {
      Refuse("command %u has a bad size", i);
    }
    if (command.kind == kSegment && command.size >= sizeof(Segment)) {
      MapSegment(Peek<Segment>(at), file);
    } else if (command.kind == kUnixThread) {
      state = ReadThreadState(at + sizeof command, command.size - sizeof command);
      ++threads;
    } else {
      Refuse("command %#x has no place in a static program", command.kind);
    }
    at += command.size;
  }
  if (threads != 1) Refuse("there are %d thread commands", threads);
  // Without it, mmap may return address 0.
  if (page_zero_size == 0) Refuse("there is no page zero");
  munmap(reinterpret_cast<void*>(file.bytes), file.size);
  close(file.handle);
  return state;
}

}  // namespace loader
