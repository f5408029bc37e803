#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stoker {

// Memory reused from one image to the next. It is never cleared, so the pages that a lying header
// asks for cost nothing until pixels arrive.
class ScratchBuffer {
 public:
  // Room for `count` values. What the buffer held is lost.
  template <class T = uint8_t>
  T* reserve(size_t count) {
    if (const size_t bytes = count * sizeof(T); bytes > capacity_ || !data_) {
      release();
      data_.reset(::operator new(bytes));
      capacity_ = bytes;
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
    void operator()(void* data) const { ::operator delete(data); }
  };

  void release() {
    data_.reset();
    capacity_ = 0;
  }

  std::unique_ptr<void, Free> data_;
  size_t capacity_ = 0;
};

struct CodecScratch {
  ScratchBuffer packed;     // compressed data, gathered
  ScratchBuffer stored;     // pixels as the format stores them
  ScratchBuffer unpacked;   // the same in whole bytes
  ScratchBuffer converted;  // RowWriter's

  void release_large() {
    for (ScratchBuffer* buffer : {&packed, &stored, &unpacked, &converted}) {
      buffer->release_if_large();
    }
  }
};

}  // namespace stoker
