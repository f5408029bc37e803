#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace stoker {

// A local file as read-only memory, for rows too small to be worth a read each. It holds no
// descriptor, so thousands may be open.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::byte* data() const { return static_cast<const std::byte*>(pages_); }
  int64_t size() const { return size_; }

 private:
  void* pages_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace stoker
