#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/portable.h"
#include "stoker/tensor.h"

namespace stoker {

// The most channels that a kernel takes. Images with more are rendered in bands of this many.
inline constexpr int kMaxChannels = 16;

struct Size {
  int width = 0;
  int height = 0;

  constexpr int64_t area() const { return int64_t{width} * height; }
  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  static constexpr Rect whole(Size size) { return {0, 0, size.width, size.height}; }
  constexpr Size size() const { return {width, height}; }
  constexpr int right() const { return x + width; }
  constexpr int bottom() const { return y + height; }
  bool operator==(const Rect&) const = default;
};

// Rows of interleaved pixels in memory that someone else owns.
struct ImageView {
  std::byte* data = nullptr;
  Size size;
  int channels = 0;
  DType dtype = DType::uint8;
  ptrdiff_t stride = 0;  // bytes from one row to the next

  static constexpr ImageView dense(std::byte* data, Size size, int channels, DType dtype) {
    return {data, size, channels, dtype,
            static_cast<ptrdiff_t>(size_of(dtype)) * channels * size.width};
  }

  constexpr ptrdiff_t pixel_bytes() const {
    return static_cast<ptrdiff_t>(size_of(dtype)) * channels;
  }
  constexpr size_t row_bytes() const { return static_cast<size_t>(pixel_bytes() * size.width); }

  template <class T = std::byte>
  STOKER_PORTABLE T* row(int y) const {
    return reinterpret_cast<T*>(data + y * stride);
  }

  constexpr ImageView crop(Rect area) const {
    return {data + area.y * stride + area.x * pixel_bytes(), area.size(), channels, dtype, stride};
  }
};

// Receives an image from top to bottom, a strip at a time, while the strip is still in cache.
class RowSink {
 public:
  virtual ~RowSink() = default;

  // `strip` is as wide as the image and is valid only during the call. Nothing beyond its rows may
  // be read. A strip with `first_row` 0 restarts the image, which happens when one decoder falls
  // back to another.
  virtual void accept(const ImageView& strip, int first_row) = 0;
};

// Copies the strips that it receives into one image.
class CopyingSink final : public RowSink {
 public:
  explicit CopyingSink(const ImageView& image) : image_(image) {}

  void accept(const ImageView& strip, int first_row) override {
    for (int y = 0; y < strip.size.height; ++y) {
      std::memcpy(image_.row(first_row + y), strip.row(y), strip.row_bytes());
    }
  }

 private:
  ImageView image_;
};

}  // namespace stoker
