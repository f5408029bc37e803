#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "base/fail.h"
#include "base/text.h"
#include "image/codec/bytes.h"
#include "image/codec/encode.h"
#include "image/codec/png/png_filters.h"

namespace stoker {
namespace {

constexpr int kCompressionLevel = 4;
constexpr size_t kLargestChunk = size_t{1} << 30;

void append32(std::vector<uint8_t>& bytes, size_t value) {
  for (int shift = 24; shift >= 0; shift -= 8)
    bytes.push_back(static_cast<uint8_t>(value >> shift));
}

void append_chunk(std::vector<uint8_t>& file, std::string_view type, FileBytes body) {
  append32(file, body.size());
  const size_t start = file.size();
  file.insert(file.end(), type.begin(), type.end());
  file.insert(file.end(), body.begin(), body.end());
  append32(file, libdeflate_crc32(0, &file[start], file.size() - start));
}

std::vector<uint8_t> header_of(const ImageView& image) {
  constexpr std::array<uint8_t, 4> kColorTypes = {0, 4, 2, 6};
  std::vector<uint8_t> header;
  append32(header, static_cast<size_t>(image.size.width));
  append32(header, static_cast<size_t>(image.size.height));
  header.push_back(static_cast<uint8_t>(8 * size_of(image.dtype)));
  header.push_back(kColorTypes[static_cast<size_t>(image.channels - 1)]);
  header.resize(13);  // the standard compression and filters, and no interlacing
  return header;
}

std::vector<uint8_t> filtered_rows(const ImageView& image) {
  const size_t bytes = image.row_bytes();
  std::vector<uint8_t> filtered((bytes + 1) * static_cast<size_t>(image.size.height));
  std::vector<uint8_t> row(bytes);
  std::vector<uint8_t> above(bytes);
  for (int y = 0; y < image.size.height; ++y) {
    if (image.dtype == DType::uint8) {
      std::copy_n(image.row<uint8_t>(y), bytes, row.begin());
    } else {
      for (size_t i = 0; i < bytes; ++i) {
        row[i] = static_cast<uint8_t>(image.row<uint16_t>(y)[i / 2] >> (i % 2 == 0 ? 8 : 0));
      }
    }
    filter_png_row(row, above.data(), static_cast<size_t>(image.pixel_bytes()),
                   &filtered[(bytes + 1) * static_cast<size_t>(y)]);
    row.swap(above);
  }
  return filtered;
}

std::vector<uint8_t> deflated(FileBytes bytes) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::vector<uint8_t> packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()));
  packed.resize(libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(),
                                         packed.data(), packed.size()));
  return packed;
}

}  // namespace

std::vector<uint8_t> encode_png(const ImageView& image) {
  if ((image.dtype != DType::uint8 && image.dtype != DType::uint16) || image.channels < 1 ||
      image.channels > 4) {
    fail(ErrorKind::argument, "a PNG holds 1 to 4 channels of uint8 or uint16, not {} of {}.",
         image.channels, name_of(image.dtype));
  }
  if (image.size.width < 1 || image.size.height < 1) {
    fail(ErrorKind::argument, "a PNG cannot have {} x {} pixels.", image.size.width,
         image.size.height);
  }
  std::vector<uint8_t> file = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1A, '\n'};
  append_chunk(file, "IHDR", header_of(image));
  const std::vector<uint8_t> packed = deflated(filtered_rows(image));
  for (size_t at = 0; at < packed.size(); at += kLargestChunk) {
    append_chunk(file, "IDAT", {&packed[at], std::min(kLargestChunk, packed.size() - at)});
  }
  append_chunk(file, "IEND", {});
  return file;
}

}  // namespace stoker
