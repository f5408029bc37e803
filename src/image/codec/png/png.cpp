// PNG's pixels. libpng inflates row by row with zlib; inflating at once with libdeflate is faster.
#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/inflate.h"
#include "image/codec/png/png_chunks.h"
#include "image/codec/png/png_filters.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

// A grid of pixels that is stored as an image of its own. A plain PNG has one, an interlaced seven.
struct Pass {
  int x;
  int y;
  int x_spacing;
  int y_spacing;
  Size size{};
  size_t offset = 0;  // in the inflated data
  size_t stride = 0;  // the filter's number, then the row

  // How many of its columns, or rows, come before the image's column or row.
  int columns_before(int column) const { return (column - x + x_spacing - 1) / x_spacing; }
  int rows_before(int row) const { return (row - y + y_spacing - 1) / y_spacing; }

  size_t offset_of_row(int row) const { return offset + static_cast<size_t>(row) * stride; }
  size_t end() const { return offset_of_row(size.height); }
};

std::vector<Pass> passes_of(const PngHeader& header) {
  std::vector<Pass> passes = {{0, 0, 1, 1}};
  if (header.interlaced) {
    passes = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
              {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
  }
  std::erase_if(passes, [&](const Pass& pass) {
    return pass.x >= header.size.width || pass.y >= header.size.height;
  });
  size_t offset = 0;
  for (Pass& pass : passes) {
    pass.size = {pass.columns_before(header.size.width), pass.rows_before(header.size.height)};
    pass.offset = offset;
    pass.stride = 1 + (static_cast<size_t>(pass.size.width) * header.pixel_bits() + 7) / 8;
    offset = pass.end();
  }
  return passes;
}

uint8_t* inflate_rows(FileBytes file, const PngContent& png, std::span<const Pass> passes,
                      ScratchBuffer& buffer) {
  const size_t needed = passes.back().end();
  const size_t room = std::min(needed, png.compressed.size() * kMaxInflation);
  uint8_t* rows = buffer.reserve(room + kPngRowSlack);
  const auto [size, damaged] = inflate_zlib(png.compressed, {rows, room});
  if (size == needed && !damaged) {
    std::fill_n(rows + needed, kPngRowSlack, 0);
    return rows;
  }
  if (damaged) fail_damaged(Format::png, "its compressed data is invalid");
  const Pass& pass = *std::ranges::find_if(passes, [at = size](auto& p) { return at < p.end(); });
  const int row = pass.y + static_cast<int>((size - pass.offset) / pass.stride) * pass.y_spacing;
  const int height = png.header.size.height;
  if (!png.ended) fail_cut_in_row(Format::png, file, row, height);
  fail_damaged_in_row(Format::png, "breaks off", row, height);
}

// Unfilters the rows above `bottom`. The others are checked, so no crop changes the verdict.
void unfilter(const PngHeader& header, const Pass& pass, int bottom, uint8_t* rows) {
  const size_t pixel_bytes = (header.pixel_bits() + 7) / 8;
  const std::vector<uint8_t> zeros(pass.stride + kPngRowSlack);
  const uint8_t* above = zeros.data();
  const int wanted = pass.rows_before(bottom);
  for (int y = 0; y < pass.size.height; ++y) {
    uint8_t* row = rows + pass.offset_of_row(y);
    if (!unfilter_png_row(row[0], {row + 1, y < wanted ? pass.stride - 1 : 0}, above,
                          pixel_bytes)) {
      fail_damaged(Format::png, fmt::format("there is no row filter {}", row[0]));
    }
    above = row + 1;
  }
}

Palette palette_of(const PngContent& png) {
  if (png.header.layout == PixelLayout::gray) {
    Palette palette = bilevel_palette();
    if (png.transparency.size() >= 2) palette[big16(png.transparency.data()) != 0 ? 1 : 0][3] = 0;
    return palette;
  }
  Palette palette = black_palette();
  for (size_t i = 0; i < palette.size(); ++i) {
    if (3 * i + 3 <= png.palette.size()) std::copy_n(&png.palette[3 * i], 3, palette[i].begin());
    if (i < png.transparency.size()) palette[i][3] = png.transparency[i];
  }
  return palette;
}

// Turns stored pixels into ones that RowWriter takes: whole bytes in the machine's order, with an
// alpha channel in place of a transparent colour.
class PixelExpander {
 public:
  PixelExpander(const PngContent& png, const DecodeRequest& request)
      : depth_(png.header.depth),
        format_{png.header.layout, depth_ == 16 ? DType::uint16 : DType::uint8},
        channels_(static_cast<size_t>(format_.channels())) {
    const bool gray = format_.layout == PixelLayout::gray;
    if (format_.layout == PixelLayout::palette || depth_ == 1) {
      palette_ = palette_of(png);
      format_.layout = PixelLayout::palette;
      return;
    }
    if (depth_ < 8 && request.color != Color::stored) scale_ = 255 / ((1 << depth_) - 1);
    if (request.uses_alpha() && (gray || format_.layout == PixelLayout::rgb) &&
        png.transparency.size() >= 2 * channels_) {
      transparent_ = png.transparency.data();
      format_.layout = gray ? PixelLayout::gray_alpha : PixelLayout::rgba;
    }
  }

  PixelFormat format() const { return {format_.layout, format_.dtype, &palette_}; }
  bool changes_nothing() const { return depth_ == 8 && transparent_ == nullptr; }

  // Writes pixels `first` to `last` of `row` to `out`, `spacing` pixels apart.
  void expand(const uint8_t* row, size_t first, size_t last, uint8_t* out, size_t spacing) const {
    if (depth_ == 16) {
      expand(first, last, reinterpret_cast<uint16_t*>(out), spacing,
             [row](size_t i) { return big16(row + 2 * i); });
    } else if (depth_ == 8) {
      expand(first, last, out, spacing, [row](size_t i) { return row[i]; });
    } else {
      expand(first, last, out, spacing,
             [row, depth = depth_](size_t i) { return bit_field_at(row, i, depth); });
    }
  }

 private:
  template <class T, class Read>
  void expand(size_t first, size_t last, T* out, size_t spacing, Read read) const {
    const size_t channels = channels_;
    const int scale = scale_;
    if (spacing == 1 && transparent_ == nullptr) {
      for (size_t i = first * channels; i < last * channels; ++i) {
        *out++ = static_cast<T>(read(i) * scale);
      }
      return;
    }
    const size_t out_spacing = spacing * static_cast<size_t>(format_.channels());
    for (size_t x = first; x < last; ++x) {
      T* pixel = out + (x - first) * out_spacing;
      bool clear = transparent_ != nullptr;
      for (size_t c = 0; c < channels; ++c) {
        const T value = read(x * channels + c);
        pixel[c] = static_cast<T>(value * scale);
        clear = clear && value == big16(transparent_ + 2 * c);
      }
      if (transparent_ != nullptr) pixel[channels] = static_cast<T>(clear ? 0 : ~0U);
    }
  }

  int depth_;
  PixelFormat format_;
  size_t channels_;  // as stored
  int scale_ = 1;
  const uint8_t* transparent_ = nullptr;
  Palette palette_{};
};

}  // namespace

void decode_png(const DecodeJob& job, CodecScratch& scratch) {
  const Rect crop = job.request.crop;
  const PngContent png = read_png_content(job.file, scratch.assembled);
  const std::vector<Pass> passes = passes_of(png.header);
  uint8_t* rows = inflate_rows(job.file, png, passes, scratch.stored);
  for (const Pass& pass : passes) unfilter(png.header, pass, crop.bottom(), rows);

  const PixelExpander expander(png, job.request);
  RowWriter writer(job, expander.format(), scratch);
  if (expander.changes_nothing() && !png.header.interlaced) {
    writer.write_crop_of(rows + 1, static_cast<ptrdiff_t>(passes[0].stride));
    return;
  }
  const size_t pixel_bytes = expander.format().pixel_bytes();
  writer.write_each_row(scratch.expanded, [&](int y, uint8_t* out) {
    for (const Pass& pass : passes) {
      const int first = pass.columns_before(crop.x);
      const int last = pass.columns_before(crop.right());
      if (y % pass.y_spacing != pass.y || first == last) continue;
      const auto column = static_cast<size_t>(pass.x + first * pass.x_spacing - crop.x);
      expander.expand(rows + pass.offset_of_row(y / pass.y_spacing) + 1, static_cast<size_t>(first),
                      static_cast<size_t>(last), out + column * pixel_bytes,
                      static_cast<size_t>(pass.x_spacing));
    }
  });
}

}  // namespace stoker
