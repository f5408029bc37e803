#pragma once

#include <optional>
#include <vector>

#include "storage/chunk.h"
#include "storage/disk_cache.h"
#include "storage/file_range.h"
#include "video/backend.h"

namespace stoker::video {

// One video stream of a file that lies in storage or in memory.
class VideoFile {
 public:
  explicit VideoFile(FileRange range, std::optional<int> stream = {});
  explicit VideoFile(Tensor bytes, std::optional<int> stream = {});

  int64_t size() const { return range_.size; }
  std::optional<int> stream() const { return stream_; }
  bool is_in_memory() const { return range_.storage == nullptr; }
  bool is_remote() const { return !is_in_memory() && range_.storage->is_remote(); }

  // Empty if a change to the file would not be noticed.
  const std::optional<CacheKey>& key() const { return key_; }

  Tensor read(int64_t offset, int64_t count, BufferPool* buffers = nullptr) const;

 private:
  FileRange range_;
  Tensor bytes_;
  std::optional<int> stream_;
  std::optional<CacheKey> key_;
};

// Serves small reads from larger blocks, which grow while the reads are in sequence.
class BlockReader final : public ByteSource {
 public:
  explicit BlockReader(const VideoFile& file) : file_(file) {}

  int64_t size() const override { return file_.size(); }
  size_t read(int64_t offset, std::span<char> bytes) override;

  // Valid until the next call.
  std::string_view view(int64_t offset, int64_t count);

 private:
  // From `offset` to the end of a block. A block that is new has at least `wanted` bytes.
  std::string_view bytes_from(int64_t offset, int64_t wanted);

  const VideoFile& file_;
  // Indexing steps back to the packets that the demuxer has passed, and to the file's start.
  Chunk latest_;
  Chunk previous_;
  Chunk first_;
  std::string joined_;
};

}  // namespace stoker::video
