#include "record/fields/stored_arrays.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "record/format/npy.h"
#include "record/format/shard_format.h"
#include "record/format/wire.h"

namespace stoker {

Tensor cast_to(DType dtype, const Tensor& array) {
  if (dtype == array.dtype) return array;
  if (!is_castable(dtype) || !is_castable(array.dtype)) {
    fail(ErrorKind::decode, "its array of {} cannot be read as {}.", name_of(array.dtype),
         name_of(dtype));
  }
  Tensor cast = Tensor::allocate(dtype, array.shape);
  for (int64_t i = 0, count = array.shape.elements(); i < count; ++i) {
    store_element(element_at(array, i), dtype, cast.data + i * size_of(dtype));
  }
  return cast;
}

bool starts_as_gzip(FileBytes bytes) { return holds_at(bytes, 0, "\x1f\x8b\x08"); }

std::string inflate_string(FileBytes compressed) {
  z_stream stream{};
  constexpr int kEitherWrapper = 32 + MAX_WBITS;
  if (inflateInit2(&stream, kEitherWrapper) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> release(&stream, &inflateEnd);
  stream.next_in = compressed.data();
  stream.avail_in = static_cast<uInt>(compressed.size());
  std::string content;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const auto done = static_cast<int64_t>(stream.total_out);
    if (done == kLargestRecord) {
      fail(ErrorKind::decode, "its compressed array is over the limit of 2 GiB.");
    }
    content.resize(std::min(2 * done + 4 * std::ssize(compressed) + 1024, kLargestRecord));
    stream.next_out = reinterpret_cast<Bytef*>(content.data()) + done;
    stream.avail_out = static_cast<uInt>(std::ssize(content) - done);
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail(ErrorKind::decode, "its compressed array is damaged or cut short.");
    }
  }
  content.resize(stream.total_out);
  return content;
}

Tensor array_from_npy(FileBytes file, std::optional<DType> opaque_type) {
  if (!starts_as_gzip(file)) return read_npy(file, opaque_type);
  return read_npy(as_file_bytes(inflate_string(file)), opaque_type);
}

Tensor array_from_values(FileBytes values, DType dtype, std::span<const int64_t> extents) {
  const auto available = static_cast<double>(values.size());
  auto known_bytes = static_cast<double>(size_of(dtype));
  double span = 1;
  for (const int64_t extent : extents) {
    known_bytes *= extent < 0 ? 1 : static_cast<double>(extent);
    span *= std::max<double>(extent, 1);
  }
  Shape shape;
  for (const int64_t extent : extents) {
    shape.push_back(extent >= 0 ? extent
                                : static_cast<int64_t>(available / std::max(known_bytes, 1.0)));
  }
  const auto open_axes = std::ranges::count_if(extents, [](int64_t each) { return each < 0; });
  if (span > kLargestRecord || open_axes > 1 ||
      shape.elements() * size_of(dtype) != values.size()) {
    fail(ErrorKind::decode, "its {} bytes are not an array of {} with the shape {}.", values.size(),
         name_of(dtype), Value(List(extents.begin(), extents.end())).to_string());
  }
  return values.empty() ? Tensor::allocate(dtype, shape)
                        : Tensor::copy_of(dtype, shape, values.data());
}

Tensor array_from_image(FileBytes file, const DecodeOptions& options) {
  thread_local Decoder decoder;
  const ImageInfo info = probe(file, options.max_pixels);
  Tensor pixels = Tensor::allocate(
      options.dtype(info.stored),
      {info.size.height, info.size.width, channels_of(options.color, info.stored.channels)});
  CopyingSink collector(
      ImageView::dense(pixels.data, info.size, static_cast<int>(pixels.shape[2]), pixels.dtype));
  const DecodeRequest request{
      .crop = Rect::whole(info.size), .color = options.color, .dtype = pixels.dtype};
  decoder.decode({file, info, request, &collector});
  return pixels;
}

Tensor stack_arrays(std::span<const Tensor> arrays) {
  const Tensor& first = arrays.front();
  for (const Tensor& array : arrays) {
    if (array.dtype == first.dtype && array.shape == first.shape) continue;
    fail(ErrorKind::decode, "it has a step of {} {} after one of {} {}.", name_of(array.dtype),
         array.shape.to_string(), name_of(first.dtype), first.shape.to_string());
  }
  Tensor stack = Tensor::allocate(first.dtype, first.shape.with_leading(std::ssize(arrays)));
  std::byte* out = stack.data;
  for (const Tensor& array : arrays) out = std::copy_n(array.data, array.size_in_bytes(), out);
  return stack;
}

}  // namespace stoker
