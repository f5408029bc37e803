#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "stoker/tensor.h"

namespace stoker {

// An open local file. It is read with pread and never mapped, since a mapped file that shrinks
// kills the process. Any number of threads may read at once.
class File {
 public:
  // Errors start with `shown`, or with the path when that is empty.
  explicit File(const std::string& path, std::string shown = {});
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int64_t size() const { return size_; }
  int64_t modified_nanoseconds() const { return modified_; }

  // Fills all of `bytes`, or throws.
  void read(int64_t offset, std::span<uint8_t> bytes) const;

 private:
  std::string shown_;
  int descriptor_;
  int64_t size_ = 0;
  int64_t modified_ = 0;
};

Tensor read_whole_file(const std::string& path);

// Makes the folders above `path`. Readers see the old content or the new, never a part.
void write_atomically(const std::string& path, std::span<const uint8_t> content);

// Throws a not_found or read error: "PATH: cannot ACTION: " and the meaning of `error_number`.
[[noreturn]] void fail_on_file(std::string_view path, std::string_view action, int error_number);

}  // namespace stoker
