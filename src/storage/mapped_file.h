#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace stoker {

// A local file as read-only memory, for rows too small to be worth a read each. It holds no
// descriptor, so thousands may be open.
class MappedFile {
 public:
  explicit MappedFile(std::string path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::byte* data() const { return static_cast<const std::byte*>(pages_); }
  int64_t size() const { return size_; }

  // Throws if the file has shrunk. Call it before reading: touching a lost page kills the process.
  void check_whole() const;

 private:
  std::string path_;
  void* pages_ = nullptr;
  int64_t size_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace stoker
