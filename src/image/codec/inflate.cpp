#include "image/codec/inflate.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <new>

namespace stoker {
namespace {

uInt clamped(size_t count) {
  return static_cast<uInt>(std::min<size_t>(count, std::numeric_limits<uInt>::max()));
}

// Slower than libdeflate, but it tells how far a bad stream gets and can stop before the end.
Inflated inflate_with_zlib(FileBytes compressed, std::span<uint8_t> out) {
  z_stream stream{.next_in = compressed.data(), .next_out = out.data()};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  int status = Z_OK;
  while (status == Z_OK && stream.total_out < out.size()) {
    stream.avail_in = clamped(compressed.size() - stream.total_in);
    stream.avail_out = clamped(out.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const Inflated result{stream.total_out, status == Z_DATA_ERROR || status == Z_NEED_DICT};
  inflateEnd(&stream);
  return result;
}

}  // namespace

Inflated inflate_zlib(FileBytes compressed, std::span<uint8_t> out) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  size_t size = 0;
  if (libdeflate_zlib_decompress(inflater.get(), compressed.data(), compressed.size(), out.data(),
                                 out.size(), &size) == LIBDEFLATE_SUCCESS) {
    return {size};
  }
  return inflate_with_zlib(compressed, out);
}

}  // namespace stoker
