#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace stoker {

// Memory reused from one image to the next. New memory is not written to, so a false size in a
// header costs nothing until pixels arrive.
class ScratchBuffer {
 public:
  // Room for `count` values. What the buffer held is lost.
  template <class T = uint8_t>
  T* reserve(size_t count) {
    if (const size_t bytes = count * sizeof(T); bytes > capacity_ || !data_) {
      release();
      adopt(std::malloc(bytes), bytes);
    }
    return static_cast<T*>(data_.get());
  }

  // The same, filled with zeros. New pages come zeroed from the system, and are not touched here.
  template <class T = uint8_t>
  T* reserve_zeroed(size_t count) {
    if (const size_t bytes = count * sizeof(T); bytes > capacity_ || !data_) {
      release();
      adopt(std::calloc(bytes, 1), bytes);
    } else {
      std::memset(data_.get(), 0, bytes);
    }
    return static_cast<T*>(data_.get());
  }

  // One huge image must not leave every thread holding its size.
  void release_if_large() {
    if (capacity_ > kLargestKept) release();
  }

 private:
  static constexpr size_t kLargestKept = size_t{16} << 20;

  struct Free {
    void operator()(void* data) const { std::free(data); }
  };

  void adopt(void* data, size_t bytes) {
    if (data == nullptr && bytes > 0) throw std::bad_alloc();
    data_.reset(data);
    capacity_ = bytes;
  }

  void release() {
    data_.reset();
    capacity_ = 0;
  }

  std::unique_ptr<void, Free> data_;
  size_t capacity_ = 0;
};

struct CodecScratch {
  ScratchBuffer assembled;  // data that a decoder joins from several pieces
  ScratchBuffer stored;     // pixels as the format stores them
  ScratchBuffer expanded;   // the same in whole bytes
  ScratchBuffer converted;  // RowWriter's

  void release_large() {
    for (ScratchBuffer* buffer : {&assembled, &stored, &expanded, &converted}) {
      buffer->release_if_large();
    }
  }
};

}  // namespace stoker
