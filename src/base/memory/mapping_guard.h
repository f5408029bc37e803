#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace stoker {

// Makes it an error, and not the end of the process, to read memory that a mapped file has lost:
// because the file was cut, or its disk or server failed.
class MappingGuard {
 public:
  // `end` is that of the mapped bytes that will be read, and `bytes` how many lie before it.
  MappingGuard(std::string path, const std::byte* end, int64_t bytes);

  // `work` is left by a jump if the memory fails, so it must own nothing and hold no lock.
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

  // The page in which a file is cut reads as zeros, with no fault. The last byte that is not zero
  // shows that.
  const volatile std::byte* witness_ = nullptr;
  std::byte witnessed_{};
};

}  // namespace stoker
