#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace stoker {

// Turns a failed read of a memory-mapped file into an exception.
//
// If a mapped file is truncated, or its storage fails, reading it raises SIGBUS, which would kill
// the process. read() installs a handler that jumps back and throws. Faults outside read() go to
// the previous handler. The page in which a file is cut raises no signal and reads as zeros, so the
// guard also remembers the last nonzero byte, and checks it after each read.
class MappingGuard {
 public:
  // Guards the `bytes` mapped bytes that precede `end`.
  MappingGuard(std::string path, const std::byte* end, int64_t bytes);

  // A fault leaves `work` by siglongjmp, so it must own nothing and hold no lock.
  template <class Work>
  void read(const Work& work) const {
    read([](const void* given) { (*static_cast<const Work*>(given))(); }, &work);
  }

 private:
  void read(void (*call)(const void*), const void* work) const;
  void fail_if_shrunk() const;

  std::string path_;
  int64_t size_ = 0;
  uint64_t inode_ = 0;

  const volatile std::byte* sentinel_ = nullptr;
  std::byte sentinel_value_{};
};

}  // namespace stoker
