#include "image/codec/row_writer.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

template <class T>
using Rgba = std::array<T, 4>;

template <class T>
constexpr T kFull = std::numeric_limits<T>::max();

// ITU-R 601 weights, in Pillow's fixed point.
template <class T>
T luma(const Rgba<T>& pixel) {
  return static_cast<T>((pixel[0] * 19595U + pixel[1] * 38470U + pixel[2] * 7471U + 0x8000U) >> 16);
}

// Converts one CMY ink, together with the black ink, to an RGB value.
template <class T>
T light_left(T ink, T black) {
  const uint32_t paper = kFull<T> - black;
  return static_cast<T>(paper - (ink * paper + kFull<T> / 2) / kFull<T>);
}

template <class T>
Rgba<T> blended_over(const std::array<uint8_t, 3>& background, Rgba<T> pixel) {
  const uint32_t alpha = pixel[3];
  for (size_t c = 0; c < 3; ++c) {
    const uint32_t behind = background[c] * (kFull<T> / 255U);
    pixel[c] =
        static_cast<T>((pixel[c] * alpha + behind * (kFull<T> - alpha) + kFull<T> / 2) / kFull<T>);
  }
  return pixel;
}

template <class T, class Load>
void store_pixels(Color color, size_t count, T* out, Load load) {
  switch (color) {
    case Color::rgb:
      for (size_t x = 0; x < count; ++x, out += 3) {
        const Rgba<T> pixel = load(x);
        out[0] = pixel[0];
        out[1] = pixel[1];
        out[2] = pixel[2];
      }
      return;
    case Color::rgba:
      for (size_t x = 0; x < count; ++x, out += 4) {
        const Rgba<T> pixel = load(x);
        out[0] = pixel[0];
        out[1] = pixel[1];
        out[2] = pixel[2];
        out[3] = pixel[3];
      }
      return;
    case Color::gray:
      for (size_t x = 0; x < count; ++x) out[x] = luma(load(x));
      return;
    case Color::index:
      for (size_t x = 0; x < count; ++x) {
        const Rgba<T> pixel = load(x);
        if (pixel[0] != pixel[1] || pixel[0] != pixel[2]) {
          fail(ErrorKind::decode,
               "the image holds colours such as ({}, {}, {}), not palette indices or grey values. "
               "For such masks, give image_pairs a palette=. To keep the colours, open the field "
               "as an 'image' or as 'bytes' with kinds=.",
               pixel[0], pixel[1], pixel[2]);
        }
        out[x] = pixel[0];
      }
      return;
    case Color::stored:  // never changes colour
      return;
  }
}

template <class T>
void change_color(const PixelFormat& format, const T* in, const DecodeRequest& request, T* out) {
  const auto count = static_cast<size_t>(request.crop.width);
  const auto store = [&](auto load) {
    if (!request.background) return store_pixels(request.color, count, out, load);
    store_pixels(request.color, count, out, [load, background = *request.background](size_t x) {
      return blended_over<T>(background, load(x));
    });
  };
  switch (format.layout) {
    case PixelLayout::gray:
      return store([in](size_t x) { return Rgba<T>{in[x], in[x], in[x], kFull<T>}; });
    case PixelLayout::gray_alpha:
      return store([in](size_t x) {
        const T* at = in + 2 * x;
        return Rgba<T>{at[0], at[0], at[0], at[1]};
      });
    case PixelLayout::rgb:
      return store([in](size_t x) {
        const T* at = in + 3 * x;
        return Rgba<T>{at[0], at[1], at[2], kFull<T>};
      });
    case PixelLayout::rgba:
      return store([in](size_t x) {
        const T* at = in + 4 * x;
        return Rgba<T>{at[0], at[1], at[2], at[3]};
      });
    case PixelLayout::cmyk:
    case PixelLayout::cmyk_alpha:
      return store([in, spacing = static_cast<size_t>(format.channels())](size_t x) {
        const T* at = in + spacing * x;
        return Rgba<T>{light_left(at[0], at[3]), light_left(at[1], at[3]), light_left(at[2], at[3]),
                       spacing == 5 ? at[4] : kFull<T>};
      });
    case PixelLayout::palette_alpha:
      return store([in, colors = format.palette->data()](size_t x) {
        const auto& entry = colors[in[2 * x]];
        return Rgba<T>{entry[0], entry[1], entry[2], in[2 * x + 1]};
      });
    case PixelLayout::palette:
      if constexpr (sizeof(T) == 1) {
        store([in, colors = format.palette->data()](size_t x) { return colors[in[x]]; });
      }
      return;
    case PixelLayout::bands:  // never changes colour
      return;
  }
}

void narrow_indices(const uint16_t* in, size_t count, uint8_t* out) {
  if (const uint16_t largest = *std::max_element(in, in + count); largest > kFull<uint8_t>) {
    fail(ErrorKind::decode,
         "the image holds the value {}, which needs depth=16, or mask_depth=16 in image_pairs.",
         largest);
  }
  std::transform(in, in + count, out, [](uint16_t value) { return static_cast<uint8_t>(value); });
}

bool has_color(PixelLayout layout, Color color) {
  if (color == Color::stored) return true;
  if (color == Color::rgb) return layout == PixelLayout::rgb;
  if (color == Color::rgba) return layout == PixelLayout::rgba;
  return layout == PixelLayout::gray;
}

}  // namespace

Palette black_palette() {
  Palette palette;
  palette.fill({0, 0, 0, 255});
  return palette;
}

Palette bilevel_palette() {
  Palette palette = black_palette();
  palette[1] = {255, 255, 255, 255};
  return palette;
}

RowWriter::RowWriter(const DecodeJob& job, PixelFormat format, CodecScratch& scratch)
    : request_(job.request),
      sink_(job.sink),
      format_(format),
      channels_(channels_of(request_.color, format.channels())) {
  if (request_.color == Color::index && format_.layout == PixelLayout::palette) {
    format_.layout = PixelLayout::gray;
  }
  const bool scales = request_.bits > 0 && request_.bits < 16 && job.info.stored.word_bits > 0 &&
                      !keeps_values(request_.color);
  unchanged_ =
      has_color(format_.layout, request_.color) && format_.dtype == request_.dtype && !scales;
  const size_t widest_pixel = std::max({sizeof(Rgba<uint16_t>), format_.pixel_bytes(),
                                        size_of(request_.dtype) * static_cast<size_t>(channels_)});
  const size_t widest_row =
      (widest_pixel + widest_pixel % 2) * static_cast<size_t>(request_.crop.width);
  const auto rows = static_cast<size_t>(std::min(kStripRows, request_.crop.height));
  spare_row_ = scratch.converted.reserve(widest_row * (rows + 2));
  if (scales) scaled_row_ = reinterpret_cast<uint16_t*>(spare_row_ + widest_row);
  strip_ = spare_row_ + 2 * widest_row;
}

const uint8_t* RowWriter::scale_to_16_bits(const uint8_t* in) const {
  const auto* values = reinterpret_cast<const uint16_t*>(in);
  const auto channels = static_cast<size_t>(format_.channels());
  const size_t count = channels * static_cast<size_t>(request_.crop.width);
  const auto white = static_cast<uint16_t>((1 << request_.bits) - 1);
  if (*std::max_element(values, values + count) > white) {
    // Writers fill alpha's whole word to mean opaque, whatever the depth of the colours.
    const bool has_alpha =
        channels != 1 && format_.layout != PixelLayout::rgb && format_.layout != PixelLayout::cmyk;
    for (size_t i = 0; i < count; ++i) {
      if (values[i] <= white || (has_alpha && i % channels == channels - 1)) continue;
      fail(ErrorKind::decode, "the image holds the value {}, but bits={} ends at {}.",
           with_commas(values[i]), request_.bits, with_commas(white));
    }
  }
  const double factor = double{kFull<uint16_t>} / white;
  std::transform(values, values + count, scaled_row_, [=](uint16_t value) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and this form is vectorised.
    return static_cast<uint16_t>(std::min(value, white) * factor + 0.5);
  });
  return reinterpret_cast<const uint8_t*>(scaled_row_);
}

void RowWriter::convert_row(const uint8_t* in, uint8_t* out) const {
  if (scaled_row_ != nullptr) in = scale_to_16_bits(in);
  const auto width = static_cast<size_t>(request_.crop.width);
  const size_t count = width * static_cast<size_t>(channels_);
  const Color color = request_.color;
  const auto* wide_in = reinterpret_cast<const uint16_t*>(in);
  auto* wide_out = reinterpret_cast<uint16_t*>(out);

  if (unchanged_) {
    std::copy_n(in, width * format_.pixel_bytes(), out);
  } else if (color == Color::stored) {
    std::copy_n(in, count, wide_out);
  } else if (format_.dtype == DType::uint8 && request_.dtype == DType::uint8) {
    change_color(format_, in, request_, out);
  } else if (format_.dtype == request_.dtype) {
    change_color(format_, wide_in, request_, wide_out);
  } else if (request_.dtype == DType::uint16) {
    change_color(format_, in, request_, spare_row_);
    const int scale = color == Color::index ? 1 : 257;
    std::transform(spare_row_, spare_row_ + count, wide_out,
                   [scale](uint8_t value) { return static_cast<uint16_t>(value * scale); });
  } else if (color == Color::index) {
    auto* indices = reinterpret_cast<uint16_t*>(spare_row_);
    change_color(format_, wide_in, request_, indices);
    narrow_indices(indices, width, out);
  } else {
    // The high byte, as Pillow and libpng take it.
    std::transform(wide_in, wide_in + width * static_cast<size_t>(format_.channels()), spare_row_,
                   [](uint16_t value) { return static_cast<uint8_t>(value >> 8); });
    change_color<uint8_t>(format_, spare_row_, request_, out);
  }
}

void RowWriter::write(const uint8_t* pixels, ptrdiff_t stride, int rows) {
  for (int first = 0; first < rows; first += kStripRows) {
    const uint8_t* in = pixels + first * stride;
    ImageView strip = ImageView::dense(reinterpret_cast<std::byte*>(strip_),
                                       {request_.crop.width, std::min(kStripRows, rows - first)},
                                       channels_, request_.dtype);
    if (unchanged_ && stride > 0) {
      strip.data = reinterpret_cast<std::byte*>(const_cast<uint8_t*>(in));  // sinks only read
      strip.stride = stride;
    } else {
      for (int y = 0; y < strip.size.height; ++y)
        convert_row(in + y * stride, strip.row<uint8_t>(y));
    }
    sink_->accept(strip, next_row_);
    next_row_ += strip.size.height;
  }
}

void RowWriter::write_framed(const uint8_t* pixels, Rect frame, uint8_t background,
                             ScratchBuffer& buffer) {
  const Rect crop = request_.crop;
  const auto pixel_bytes = static_cast<ptrdiff_t>(format_.pixel_bytes());
  const int left = std::max(crop.x, frame.x);
  const int width = std::min(crop.right(), frame.right()) - left;
  const auto at = [&](int y) {
    return pixels + (ptrdiff_t{y - frame.y} * frame.width + left - frame.x) * pixel_bytes;
  };
  if (width == crop.width && frame.y <= crop.y && frame.bottom() >= crop.bottom()) {
    write(at(crop.y), frame.width * pixel_bytes, crop.height);
    return;
  }
  write_each_row(buffer, [&](int y, uint8_t* row) {
    std::fill_n(row, crop.width * pixel_bytes, background);
    if (width > 0 && y >= frame.y && y < frame.bottom()) {
      std::copy_n(at(y), width * pixel_bytes, row + (left - crop.x) * pixel_bytes);
    }
  });
}

void RowWriter::write_crop_of(const uint8_t* image, ptrdiff_t stride) {
  const Rect crop = request_.crop;
  write(image + crop.y * stride + crop.x * static_cast<ptrdiff_t>(format_.pixel_bytes()), stride,
        crop.height);
}

}  // namespace stoker
