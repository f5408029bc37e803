#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

namespace stoker {

// Disk space that is freed when the process ends, however it ends. Any thread may use it.
class NamelessFile {
 public:
  // If `folder` cannot be written, `may_fall_back` allows the system's temporary folder.
  explicit NamelessFile(std::string folder, bool may_fall_back = true);
  NamelessFile(const NamelessFile&) = delete;
  NamelessFile& operator=(const NamelessFile&) = delete;
  ~NamelessFile();

  // Returns the offset at which the bytes were put.
  int64_t append(std::span<const uint8_t> bytes);
  void read(int64_t offset, std::span<uint8_t> bytes) const;

 private:
  bool open_in_folder();

  std::string folder_;
  int descriptor_ = -1;
  std::atomic<int64_t> size_ = 0;
};

}  // namespace stoker
