#include "codec/tiff_samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/fail.h"
#include "base/half.h"
#include "codec/formats.h"

namespace stoker {
namespace {

constexpr uint16_t kLargest16 = 65535;

// libtiff has already put whole-byte samples in the machine's order.
template <class T>
T sample_at(const uint8_t* row, size_t index) {
  T value;
  std::memcpy(&value, row + index * sizeof value, sizeof value);
  return value;
}

// A sample of up to 16 bits, which may straddle bytes.
uint32_t bits_at(const uint8_t* row, size_t index, int bits) {
  const size_t first = index * static_cast<size_t>(bits);
  const size_t last = first + static_cast<size_t>(bits) - 1;
  uint32_t window = 0;
  for (size_t byte = first / 8; byte <= last / 8; ++byte) window = window << 8 | row[byte];
  return (window >> (7 - last % 8)) & ((1U << bits) - 1);
}

bool is_known_number(uint16_t number_format, int bits) {
  switch (number_format) {
    case SAMPLEFORMAT_UINT:
      return (bits >= 1 && bits <= 16) || bits == 32;
    case SAMPLEFORMAT_INT:
      return bits == 8 || bits == 16 || bits == 32 || bits == 64;
    case SAMPLEFORMAT_IEEEFP:
      return bits == 16 || bits == 32 || bits == 64;
    default:
      return false;
  }
}

template <class T>
void divide_by_alpha(T* pixels, size_t count, size_t channels) {
  constexpr uint32_t kOpaque = std::numeric_limits<T>::max();
  for (T* pixel = pixels; pixel != pixels + count * channels; pixel += channels) {
    const uint32_t alpha = pixel[channels - 1];
    for (size_t c = 0; c + 1 < channels; ++c) {
      pixel[c] = static_cast<T>(alpha == 0 ? 0 : std::min(pixel[c] * kOpaque / alpha, kOpaque));
    }
  }
}

// libtiff's own conversion leaves a colour cast, since it does not adapt Lab's white to sRGB's.
template <class T>
void lab_to_srgb(T* pixels, size_t count, size_t channels) {
  constexpr double kFullScale = std::numeric_limits<T>::max();
  constexpr double kChromaUnit = sizeof(T) == 1 ? 1 : 256;
  constexpr std::array<std::array<double, 3>, 3> kFromD50Xyz = {
      {{3.1338561, -1.6168667, -0.4906146},
       {-0.9787684, 1.9161415, 0.0334540},
       {0.0719453, -0.2289914, 1.4052427}}};
  const auto expand = [](double f) {
    return f > 6.0 / 29 ? f * f * f : (f - 4.0 / 29) * 108 / 841;
  };
  const auto chroma = [](T value) {
    return static_cast<std::make_signed_t<T>>(value) / kChromaUnit;
  };
  for (T* pixel = pixels; pixel != pixels + count * channels; pixel += channels) {
    const double lightness = (pixel[0] * 100 / kFullScale + 16) / 116;
    const double x = 0.96422 * expand(lightness + chroma(pixel[1]) / 500);
    const double y = expand(lightness);
    const double z = 0.82521 * expand(lightness - chroma(pixel[2]) / 200);
    for (size_t c = 0; c < 3; ++c) {
      const auto& weights = kFromD50Xyz[c];
      const double light = std::clamp(weights[0] * x + weights[1] * y + weights[2] * z, 0.0, 1.0);
      const double coded =
          light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
      pixel[c] = static_cast<T>(std::lrint(coded * kFullScale));
    }
  }
}

}  // namespace

TiffSamples::TiffSamples(const TiffFile& tiff, uint16_t photometric, Color wanted)
    : bits_(tiff.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
      number_format_(tiff.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)),
      stored_(tiff.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
      planar_(tiff.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
      scaled_(wanted != Color::index || bits_ < 8),
      inverted_(photometric == PHOTOMETRIC_MINISWHITE),
      lab_(photometric == PHOTOMETRIC_CIELAB),
      dtype_(bits_ <= 8 ? DType::uint8 : DType::uint16) {
  if (number_format_ == SAMPLEFORMAT_VOID) number_format_ = SAMPLEFORMAT_UINT;
  if (!is_known_number(number_format_, bits_)) {
    fail_unsupported(Format::tiff,
                     fmt::format("has {}-bit samples of number format {}", bits_, number_format_));
  }
  choose_layout(tiff, photometric, wanted);
}

void TiffSamples::choose_layout(const TiffFile& tiff, uint16_t photometric, Color wanted) {
  uint16_t extra_count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
  // A fourth sample that is not declared at all is alpha, as in Pillow.
  const uint16_t extra = extra_count > 0 ? extras[0] : uint16_t{EXTRASAMPLE_UNASSALPHA};
  const bool gray = photometric == PHOTOMETRIC_MINISBLACK || inverted_;

  // GDAL and others label three bands as grey with two extra samples.
  const bool rgb = photometric == PHOTOMETRIC_RGB || lab_ || (gray && stored_ == 3);
  const size_t colors = rgb ? 3 : photometric == PHOTOMETRIC_SEPARATED ? 4 : 1;
  if (stored_ < colors || stored_ > (colors == 1 ? 2 : colors + 4)) {
    fail_unsupported(Format::tiff, fmt::format("has {} bands", stored_));
  }
  const bool has_alpha = stored_ > colors && extra != EXTRASAMPLE_UNSPECIFIED;
  premultiplied_ = has_alpha && extra == EXTRASAMPLE_ASSOCALPHA;
  const bool alpha = premultiplied_ || (has_alpha && wanted == Color::rgba);
  used_ = colors + (alpha ? 1 : 0);

  if (photometric == PHOTOMETRIC_PALETTE) {
    read_palette(tiff);
    used_ = wanted == Color::rgba && bits_ == 8 ? used_ : 1;
    layout_ = used_ == 2 ? PixelLayout::palette_alpha : PixelLayout::palette;
    premultiplied_ = false;
    scaled_ = false;
  } else if (used_ == 1 && bits_ == 1) {
    layout_ = PixelLayout::palette;
    scaled_ = false;
  } else if (colors == 1) {
    layout_ = alpha ? PixelLayout::gray_alpha : PixelLayout::gray;
  } else if (colors == 3) {
    layout_ = alpha ? PixelLayout::rgba : PixelLayout::rgb;
  } else {
    layout_ = alpha ? PixelLayout::cmyk_alpha : PixelLayout::cmyk;
  }
}

void TiffSamples::read_palette(const TiffFile& tiff) {
  if (bits_ > 8) fail_unsupported(Format::tiff, "has a palette of more than 256 colours");
  const uint16_t* red = nullptr;
  const uint16_t* green = nullptr;
  const uint16_t* blue = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    fail_damaged(Format::tiff, "its palette is missing");
  }
  for (size_t i = 0; i < size_t{1} << bits_; ++i) {
    palette_[i] = {static_cast<uint8_t>(red[i] >> 8), static_cast<uint8_t>(green[i] >> 8),
                   static_cast<uint8_t>(blue[i] >> 8), 255};
  }
}

uint16_t TiffSamples::from_integer(int64_t value) const {
  if (value < 0 || value > kLargest16) {
    fail(ErrorKind::decode, "the TIFF holds the value {}, and pixels run from 0 to 65,535.", value);
  }
  return static_cast<uint16_t>(value);
}

uint16_t TiffSamples::from_real(double value) const {
  if (!scaled_) {
    if (value >= 0 && value <= kLargest16 && value == std::floor(value)) {
      return static_cast<uint16_t>(value);
    }
    fail(ErrorKind::decode, "the TIFF holds the value {:g}, which cannot be an index.", value);
  }
  if (std::isnan(value)) return 0;
  // Colour conversion and sharpening overshoot a little; beyond that, the file has another scale.
  if (value < -1 || value > 2) {
    fail(ErrorKind::decode,
         "the TIFF holds the value {:g}, and floating-point pixels run from 0 to 1. Rescale it.",
         value);
  }
  return static_cast<uint16_t>(std::lrint(std::clamp(value, 0.0, 1.0) * kLargest16));
}

template <class T, class Read>
void TiffSamples::scatter(size_t plane, size_t first, size_t count, T* out, Read read) const {
  const auto out_step = static_cast<size_t>(format().channels());
  const size_t in_step = planar_ ? 1 : stored_;
  const T white = layout_ == PixelLayout::palette ? T{1} : std::numeric_limits<T>::max();
  for (size_t sample = 0; sample < (planar_ ? 1 : used_); ++sample) {
    const size_t channel = plane + sample;
    const bool is_alpha = layout_ != PixelLayout::rgb && channel > 0;
    const T flip = inverted_ && !is_alpha ? white : T{0};
    for (size_t x = 0; x < count; ++x) {
      out[x * out_step + channel] = static_cast<T>(read((first + x) * in_step + sample) ^ flip);
    }
  }
}

void TiffSamples::unpack(const uint8_t* row, size_t plane, size_t first, size_t count,
                         uint8_t* out) const {
  const auto narrow = [&](auto read) { scatter(plane, first, count, out, read); };
  const auto wide = [&](auto read) {
    scatter(plane, first, count, reinterpret_cast<uint16_t*>(out), read);
  };
  const auto packed = [&](size_t i, uint32_t full) {
    const uint32_t largest = (1U << bits_) - 1;
    const uint32_t value = bits_at(row, i, bits_);
    return scaled_ ? (value * full + largest / 2) / largest : value;
  };

  if (number_format_ == SAMPLEFORMAT_IEEEFP) {
    wide([&](size_t i) {
      if (bits_ == 16) return from_real(static_cast<float>(sample_at<Float16>(row, i)));
      return from_real(bits_ == 32 ? sample_at<float>(row, i) : sample_at<double>(row, i));
    });
  } else if (bits_ == 8 && !inverted_ && !planar_ && used_ == stored_) {
    std::copy_n(row + first * stored_, count * stored_, out);
  } else if (bits_ == 8) {
    narrow([row](size_t i) { return row[i]; });
  } else if (bits_ < 8) {
    narrow([&](size_t i) { return packed(i, 255); });
  } else if (number_format_ == SAMPLEFORMAT_INT) {
    wide([&](size_t i) {
      if (bits_ == 16) return from_integer(sample_at<int16_t>(row, i));
      return from_integer(bits_ == 32 ? sample_at<int32_t>(row, i) : sample_at<int64_t>(row, i));
    });
  } else if (bits_ == 16) {
    wide([row](size_t i) { return sample_at<uint16_t>(row, i); });
  } else if (bits_ == 32) {
    wide([&](size_t i) { return from_integer(sample_at<uint32_t>(row, i) >> (scaled_ ? 16 : 0)); });
  } else {
    wide([&](size_t i) { return packed(i, kLargest16); });
  }
}

void TiffSamples::finish(uint8_t* pixels, size_t count) const {
  const auto finish_as = [&](auto* values) {
    if (lab_) lab_to_srgb(values, count, used_);
    if (premultiplied_) divide_by_alpha(values, count, used_);
  };
  if (dtype_ == DType::uint8) {
    finish_as(pixels);
  } else {
    finish_as(reinterpret_cast<uint16_t*>(pixels));
  }
}

}  // namespace stoker
