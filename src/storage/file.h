#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/memory/buffer_pool.h"
#include "stoker/tensor.h"

namespace stoker {

// An open local file. Any number of threads may read it at once.
class File {
 public:
  // Errors start with `shown`, or with the path when that is empty.
  explicit File(const std::string& path, std::string shown = {});
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int64_t size() const { return size_; }
  int descriptor() const { return descriptor_; }

  // Asks the system again, so that it sees writes since the file was opened.
  bool still_has(int64_t size, int64_t modified_nanoseconds) const;

  // Fills all of `bytes`, or throws.
  void read(int64_t offset, std::span<uint8_t> bytes) const;

  // `buffers` may be null. A long read can be interrupted.
  Tensor read(int64_t offset, int64_t count, BufferPool* buffers) const;

  // Maps the whole file read-only, for rows too small to be worth a read each. The result holds no
  // descriptor and outlives this object. Read it through a MappingGuard.
  Tensor map() const;

 private:
  std::string shown_;
  int descriptor_;
  int64_t size_ = 0;
};

// A file being written, which no reader sees until it is published. It makes the folders above it.
class DraftFile {
 public:
  // `permissions` are narrowed by the umask.
  explicit DraftFile(std::string path, unsigned permissions = 0600);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  int descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }
  const std::string& path() const { return path_; }  // where it will be published

  void append(std::span<const uint8_t> content);
  void publish();

 private:
  std::string path_;
  std::string draft_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

inline int64_t in_nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// Writes all of `bytes` to an open file, or throws an error that starts with `shown`.
void write_at(int descriptor, int64_t offset, std::span<const uint8_t> bytes,
              std::string_view shown, std::string_view action = "write the file");

// A hash of the file's size, times and inode, or nothing if it is gone. A file that has only just
// changed could change again and keep its times, so it has a new version at each call.
std::optional<uint64_t> version_of_file(const std::string& path);

bool is_folder(const std::string& path);

Tensor read_whole_file(const std::string& path);

// Makes the folders above `path`. Readers see the old content or the new, never a part.
void write_atomically(const std::string& path, std::span<const uint8_t> content,
                      unsigned permissions = 0600);

// Throws a not_found or read error: "PATH: cannot ACTION: " and the meaning of `error_number`.
[[noreturn]] void fail_on_file(std::string_view path, std::string_view action, int error_number);

}  // namespace stoker
