#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "storage/chunk.h"

namespace stoker {

// Lets a parser move through a file, which is read in pieces of `least` to `most` bytes: large
// while the parser looks at most of them, and small while it leaps from header to header.
class ByteWindow {
 public:
  using Fetch = std::function<Tensor(int64_t offset, int64_t count)>;

  ByteWindow(int64_t size, Fetch fetch, int64_t least, int64_t most)
      : size_(size), fetch_(std::move(fetch)), least_(least), most_(most), stride_(least) {}

  // A file that ends where `chunk` does. Nothing before the chunk may be asked for.
  explicit ByteWindow(Chunk chunk) : size_(chunk.end()), chunk_(std::move(chunk)) {}

  int64_t size() const { return size_; }

  // Fewer than `count` where the file ends. They last until the next call.
  std::span<const uint8_t> at(int64_t offset, int64_t count) {
    count = std::min(count, size_ - offset);
    if (count <= 0) return {};
    if (!chunk_.holds(offset, offset + count)) {
      stride_ = offset - last_offset_ > kLeap ? least_ : std::min(2 * stride_, most_);
      chunk_ = {offset, fetch_(offset, std::min(std::max(count, stride_), size_ - offset))};
    }
    last_offset_ = offset;
    return chunk_.bytes.bytes().subspan(offset - chunk_.offset, count);
  }

 private:
  // Copying this much costs about as much as another system call.
  static constexpr int64_t kLeap = 8 << 10;

  int64_t size_;
  Fetch fetch_;
  int64_t least_ = 0;
  int64_t most_ = 0;
  int64_t stride_ = 0;
  int64_t last_offset_ = 0;
  Chunk chunk_;
};

}  // namespace stoker
