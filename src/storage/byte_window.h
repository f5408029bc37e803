#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "storage/chunk.h"

namespace stoker {

// A read buffer for parsers. It fetches from `least` to `most` bytes at a time: more while the
// parser reads sequentially, and fewer while it jumps from header to header.
class ByteWindow {
 public:
  using Fetch = std::function<Tensor(int64_t offset, int64_t count)>;

  ByteWindow(int64_t size, Fetch fetch, int64_t least, int64_t most)
      : size_(size), fetch_(std::move(fetch)), least_(least), most_(most), read_size_(least) {}

  // Treats `chunk` as the end of a file. Offsets before the chunk must not be requested.
  explicit ByteWindow(Chunk chunk) : size_(chunk.end()), chunk_(std::move(chunk)) {}

  int64_t size() const { return size_; }

  // Returns fewer than `count` bytes at the file's end. They are valid until the next call.
  std::span<const uint8_t> at(int64_t offset, int64_t count) {
    count = std::min(count, size_ - offset);
    if (count <= 0) return {};
    if (!chunk_.holds(offset, offset + count)) {
      read_size_ = offset - last_offset_ > kLongJump ? least_ : std::min(2 * read_size_, most_);
      chunk_ = {offset, fetch_(offset, std::min(std::max(count, read_size_), size_ - offset))};
    }
    last_offset_ = offset;
    return chunk_.bytes.bytes().subspan(offset - chunk_.offset, count);
  }

 private:
  // Copying this much costs about as much as another system call.
  static constexpr int64_t kLongJump = 8 << 10;

  int64_t size_;
  Fetch fetch_;
  int64_t least_ = 0;
  int64_t most_ = 0;
  int64_t read_size_ = 0;
  int64_t last_offset_ = 0;
  Chunk chunk_;
};

}  // namespace stoker
