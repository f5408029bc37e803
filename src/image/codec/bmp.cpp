#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

enum class BmpCoding : uint32_t {
  plain = 0,
  runs8 = 1,
  runs4 = 2,
  masks = 3,
  masks_with_alpha = 6,
};

struct BmpHeader {
  Size size;
  bool top_down = false;
  int bits = 0;
  BmpCoding coding = BmpCoding::plain;
  std::array<uint32_t, 4> masks{};  // red, green, blue, alpha
  FileBytes palette;
  size_t palette_spacing = 4;
  FileBytes pixels;

  bool has_runs() const { return coding == BmpCoding::runs8 || coding == BmpCoding::runs4; }
  size_t row_bits() const { return static_cast<size_t>(size.width) * static_cast<size_t>(bits); }
  size_t stride() const { return (row_bits() + 31) / 32 * 4; }
  // Turns an image row into a stored one, and back.
  int flip(int row) const { return top_down ? row : size.height - 1 - row; }
};

bool coding_fits(BmpCoding coding, int bits) {
  switch (coding) {
    case BmpCoding::plain:
      return bits == 24 || (bits <= 32 && std::has_single_bit(static_cast<unsigned>(bits)));
    case BmpCoding::runs8:
      return bits == 8;
    case BmpCoding::runs4:
      return bits == 4;
    case BmpCoding::masks:
    case BmpCoding::masks_with_alpha:
      return bits == 16 || bits == 24 || bits == 32;
  }
  return false;
}

BmpHeader read_bmp_header(FileBytes file) {
  constexpr size_t kInfo = 14;   // where the second header starts
  constexpr size_t kMasks = 54;  // within the longer headers, or just after the usual one
  const auto need = [&](size_t bytes) {
    if (file.size() < bytes) fail_cut(Format::bmp, file, "in its header");
  };
  const size_t info_bytes = little32(&file[kInfo]);
  size_t end = kInfo + info_bytes;
  need(end);

  BmpHeader header;
  size_t colors = 0;
  if (info_bytes == 12) {  // OS/2
    header.size = checked_size(Format::bmp, little16(&file[18]), little16(&file[20]));
    header.bits = little16(&file[24]);
    header.palette_spacing = 3;
  } else if (info_bytes >= 40) {
    const int64_t height = static_cast<int32_t>(little32(&file[22]));
    header.size = checked_size(Format::bmp, little32(&file[18]), std::abs(height));
    header.top_down = height < 0;
    header.bits = little16(&file[28]);
    header.coding = static_cast<BmpCoding>(little32(&file[30]));
    colors = little32(&file[46]);
  } else {
    fail_unsupported(Format::bmp, fmt::format("has a header of {} bytes", info_bytes));
  }
  if (!coding_fits(header.coding, header.bits)) {
    fail_unsupported(Format::bmp, fmt::format("has {} bits a pixel with compression {}",
                                              header.bits, static_cast<uint32_t>(header.coding)));
  }

  if (header.coding == BmpCoding::masks || header.coding == BmpCoding::masks_with_alpha) {
    const size_t count = info_bytes >= 56 || header.coding == BmpCoding::masks_with_alpha ? 4 : 3;
    end = std::max(end, kMasks + 4 * count);
    need(end);
    for (size_t i = 0; i < count; ++i) header.masks[i] = little32(&file[kMasks + 4 * i]);
    if (header.masks == std::array<uint32_t, 4>{})
      header.masks = {0xFF0000, 0xFF00, 0xFF, 0xFF000000};
  } else if (header.bits == 16) {
    header.masks = {0x7C00, 0x3E0, 0x1F, 0};
  } else {
    header.masks = {0xFF0000, 0xFF00, 0xFF, 0};
  }

  size_t start = little32(&file[10]);
  if (header.bits <= 8) {
    const size_t bytes = (colors != 0 ? colors : size_t{1} << header.bits) * header.palette_spacing;
    header.palette = file.subspan(end, std::min(bytes, file.size() - end));
    if (start <= end) start = end + bytes;  // some writers forget the palette
  }
  start = std::max(start, end);
  need(start);
  header.pixels = file.subspan(start);
  return header;
}

Palette bmp_palette(const BmpHeader& header) {
  Palette palette = black_palette();
  const size_t count = std::min(palette.size(), header.palette.size() / header.palette_spacing);
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* bgr = &header.palette[i * header.palette_spacing];
    palette[i] = {bgr[2], bgr[1], bgr[0], 255};
  }
  return palette;
}

// Calls `put(x, y, index)` for each pixel that the runs set.
template <class Put>
void expand_runs(FileBytes file, const BmpHeader& header, Put put) {
  constexpr uint8_t kEndOfRow = 0;
  constexpr uint8_t kEndOfImage = 1;
  constexpr uint8_t kMove = 2;
  const Size size = header.size;
  const int bits = header.bits;
  FileBytes rest = header.pixels;
  int x = 0;
  int row = 0;
  const auto take = [&](size_t count) {
    if (rest.size() < count) fail_cut_in_row(Format::bmp, file, header.flip(row), size.height);
    const uint8_t* bytes = rest.data();
    rest = rest.subspan(count);
    return bytes;
  };
  while (row < size.height - 1 || (row == size.height - 1 && x < size.width)) {
    const uint8_t* code = take(2);
    if (code[0] != 0 || code[1] > kMove) {
      const bool repeats = code[0] != 0;
      const size_t count = repeats ? code[0] : code[1];
      const uint8_t* values =
          repeats ? code + 1 : take((count * static_cast<size_t>(bits) + 15) / 16 * 2);
      const size_t wrap = repeats ? static_cast<size_t>(8 / bits - 1) : ~size_t{0};
      for (size_t i = 0; i < count && x < size.width; ++i, ++x) {
        put(x, header.flip(row), bit_field_at(values, i & wrap, bits));
      }
    } else if (code[1] == kEndOfRow) {
      x = 0;
      ++row;
    } else if (code[1] == kEndOfImage) {
      if (row == size.height - 1) return;
      fail_damaged_in_row(Format::bmp, "breaks off", header.flip(row), size.height);
    } else {
      const uint8_t* move = take(2);
      x = std::min(x + move[0], size.width);
      row += move[1];
    }
  }
}

void decode_bmp_runs(const DecodeJob& job, const BmpHeader& header, RowWriter& writer,
                     ScratchBuffer& buffer) {
  expand_runs(job.file, header, [](int, int, uint8_t) {});  // fails before memory is touched
  const Rect crop = job.request.crop;
  const auto count = static_cast<size_t>(crop.size().area());
  uint8_t* indices = buffer.reserve(count);
  std::fill_n(indices, count, 0);
  expand_runs(job.file, header, [&](int x, int y, uint8_t index) {
    if (x >= crop.x && x < crop.right() && y >= crop.y && y < crop.bottom()) {
      indices[ptrdiff_t{y - crop.y} * crop.width + x - crop.x] = index;
    }
  });
  writer.write(indices, crop.width, crop.height);
}

// One channel of `count` pixels, scaled to 8 bits.
void extract_channel(const uint8_t* in, size_t in_spacing, uint32_t mask, size_t count,
                     uint8_t* out, size_t out_spacing) {
  const int shift = mask == 0 ? 0 : std::countr_zero(mask);
  const uint64_t largest = std::max(mask >> shift, 1U);
  const auto byte = static_cast<size_t>(shift / 8);
  if (largest == 255 && shift % 8 == 0 && byte < in_spacing) {
    for (size_t x = 0; x < count; ++x) out[x * out_spacing] = in[x * in_spacing + byte];
    return;
  }
  for (size_t x = 0; x < count; ++x, in += in_spacing) {
    uint32_t pixel = 0;
    for (size_t i = 0; i < in_spacing; ++i) pixel |= uint32_t{in[i]} << (8 * i);
    out[x * out_spacing] = static_cast<uint8_t>(uint64_t{(pixel & mask) >> shift} * 255 / largest);
  }
}

}  // namespace

ImageInfo probe_bmp(FileBytes file) {
  const BmpHeader header = read_bmp_header(file);
  StoredPixels stored{header.bits <= 8 ? 1 : 3};
  if (header.masks[3] != 0) stored = {4, DType::uint8, Alpha::in_pixels};
  return {.format = Format::bmp, .size = header.size, .stored = stored};
}

void decode_bmp(const DecodeJob& job, CodecScratch& scratch) {
  const BmpHeader header = read_bmp_header(job.file);
  const Palette palette = bmp_palette(header);
  PixelFormat format{PixelLayout::palette, DType::uint8, &palette};
  if (header.bits > 8) {
    const bool alpha =
        header.masks[3] != 0 && (job.request.uses_alpha() || job.request.color == Color::stored);
    format.layout = alpha ? PixelLayout::rgba : PixelLayout::rgb;
  }
  RowWriter writer(job, format, scratch);
  if (header.has_runs()) {
    decode_bmp_runs(job, header, writer, scratch.stored);
    return;
  }

  // The last row may lack its padding.
  const size_t stride = header.stride();
  const size_t rows = (header.pixels.size() + stride - (header.row_bits() + 7) / 8) / stride;
  if (rows < static_cast<size_t>(header.size.height)) {
    fail_cut_in_row(Format::bmp, job.file, header.flip(static_cast<int>(rows)), header.size.height);
  }
  const auto left = static_cast<size_t>(job.request.crop.x);
  const auto width = static_cast<size_t>(job.request.crop.width);
  writer.write_each_row(scratch.expanded, [&](int y, uint8_t* out) {
    const uint8_t* row = &header.pixels[static_cast<size_t>(header.flip(y)) * stride];
    if (header.bits <= 8) {
      for (size_t x = 0; x < width; ++x) out[x] = bit_field_at(row, left + x, header.bits);
      return;
    }
    const auto spacing = static_cast<size_t>(header.bits / 8);
    const size_t channels = format.pixel_bytes();
    for (size_t c = 0; c < channels; ++c) {
      extract_channel(row + left * spacing, spacing, header.masks[c], width, out + c, channels);
    }
  });
}

}  // namespace stoker
