#include "image/codec/tiff/tiff_samples.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/fail.h"
#include "base/half.h"
#include "base/text.h"
#include "image/codec/formats.h"

namespace stoker {
namespace {

constexpr uint16_t kLargest16 = 65535;

// Rounding takes floats slightly beyond 0 and 1. This much is half a level of 8 bits.
constexpr double kFloatTolerance = 0.5 / 255;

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

// The depth of the data in 16-bit samples, or 0. Some writers put the image's own largest value
// in these tags, so only the top of a range of bits counts.
uint8_t declared_tiff_bits(const TiffFile& tiff) {
  constexpr std::string_view kOmeAttribute = " SignificantBits=\"";
  const std::string_view description = tiff.description();
  if (const size_t at = description.find(kOmeAttribute); at != std::string_view::npos) {
    const std::string_view digits = description.substr(at + kOmeAttribute.size());
    uint8_t bits = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), bits);
    if (bits > 0 && bits < 16) return bits;
  }
  for (const double largest : {static_cast<double>(tiff.tag<uint16_t>(TIFFTAG_MAXSAMPLEVALUE)),
                               tiff.tag<double>(TIFFTAG_SMAXSAMPLEVALUE)}) {
    for (uint8_t bits = 8; bits < 15; ++bits) {
      if (largest == (1 << bits) - 1) return bits;
    }
  }
  return 0;
}

}  // namespace

TiffBands::TiffBands(const TiffFile& tiff)
    : number_format(tiff.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)),
      bits(tiff.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
      count(tiff.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)) {
  if (number_format == SAMPLEFORMAT_VOID) number_format = SAMPLEFORMAT_UINT;
  photometric =
      tiff.tag<uint16_t>(TIFFTAG_PHOTOMETRIC, count < 3 ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_RGB);
  if (photometric == PHOTOMETRIC_YCBCR &&
      tiff.tag<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
      tiff.tag<uint16_t>(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_SEPARATE) {
    TIFFSetField(tiff.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    photometric = PHOTOMETRIC_RGB;
  }
  // GDAL and others label three bands as grey with two extra samples.
  if (photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_CIELAB ||
      (photometric <= PHOTOMETRIC_MINISBLACK && count == 3)) {
    colors = 3;
  } else if (photometric == PHOTOMETRIC_SEPARATED) {
    colors = 4;
  }
  uint16_t extra_count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
  // A fourth sample that is not declared at all is alpha, as in Pillow.
  const uint16_t meaning = extra_count > 0 ? extras[0] : uint16_t{EXTRASAMPLE_UNASSALPHA};
  has_alpha = count > colors && meaning != EXTRASAMPLE_UNSPECIFIED;
  is_premultiplied = has_alpha && meaning == EXTRASAMPLE_ASSOCALPHA;
}

bool TiffBands::is_plain() const {
  return photometric <= PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_SEPARATED ||
         photometric == PHOTOMETRIC_CIELAB;
}

DType TiffBands::stored_dtype() const {
  if (number_format == SAMPLEFORMAT_IEEEFP) return bits == 64 ? DType::float64 : DType::float32;
  if (number_format == SAMPLEFORMAT_INT && bits <= 32)
    return bits == 32 ? DType::int32 : DType::float32;
  return bits <= 8 ? DType::uint8 : bits <= 16 ? DType::uint16 : DType::int64;
}

StoredPixels describe_tiff_pixels(const TiffFile& tiff) {
  const TiffBands bands(tiff);
  if (!bands.is_plain()) return {};
  StoredPixels stored{static_cast<int>(bands.count), bands.stored_dtype(),
                      bands.has_alpha ? Alpha::in_pixels : Alpha::none};
  if (bands.bits >= 16 && bands.number_format != SAMPLEFORMAT_IEEEFP &&
      bands.photometric != PHOTOMETRIC_CIELAB) {
    stored.word_bits = bands.bits == 32 && bands.number_format == SAMPLEFORMAT_UINT ? 32 : 16;
    stored.white_is_zero = bands.photometric == PHOTOMETRIC_MINISWHITE;
  }
  if (stored.word_bits == 16) stored.declared_bits = declared_tiff_bits(tiff);
  return stored;
}

TiffSamples::TiffSamples(const TiffFile& tiff, const TiffBands& bands, const DecodeRequest& request)
    : bits_(bands.bits),
      number_format_(bands.number_format),
      stored_(bands.count),
      planar_(tiff.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
      scaled_(!keeps_values(request.color)),
      lab_(bands.photometric == PHOTOMETRIC_CIELAB && request.color != Color::stored),
      dtype_(bits_ <= 8 ? DType::uint8 : DType::uint16) {
  if (!is_known_number(number_format_, bits_)) {
    fail_unsupported(Format::tiff,
                     fmt::format("has {}-bit samples of number format {}", bits_, number_format_));
  }
  if (request.color == Color::stored) {
    layout_ = PixelLayout::bands;
    used_ = stored_;
    dtype_ = bands.stored_dtype();
    return;
  }
  choose_layout(tiff, bands, request);
  if (keeps_values(request.color)) return;

  int data_bits = layout_ == PixelLayout::palette ? 1 : bits_ <= 8 ? 8 : 16;
  if (bits_ >= 16 && number_format_ != SAMPLEFORMAT_IEEEFP) {
    if (bits_ == 32 && number_format_ == SAMPLEFORMAT_UINT) data_bits = 32;
    if (request.bits > 0) data_bits = std::min(request.bits, bits_);
    shift_ = std::max(data_bits - 16, 0);
  }
  if (bands.photometric == PHOTOMETRIC_MINISWHITE) {
    inversion_ = static_cast<uint16_t>((1 << (data_bits - shift_)) - 1);
  }
}

void TiffSamples::choose_layout(const TiffFile& tiff, const TiffBands& bands,
                                const DecodeRequest& request) {
  const size_t colors = bands.colors;
  if (stored_ < colors) fail_unsupported(Format::tiff, fmt::format("has {} bands", stored_));
  premultiplied_ = bands.is_premultiplied;
  const bool alpha = premultiplied_ || (bands.has_alpha && request.uses_alpha());
  used_ = colors + (alpha ? 1 : 0);

  if (bands.photometric == PHOTOMETRIC_PALETTE) {
    read_palette(tiff);
    used_ = request.uses_alpha() && bits_ == 8 ? used_ : 1;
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

// Calls `use(read)`, where `read(i)` gives the row's sample `i` in the type that the file has.
template <class Use>
void TiffSamples::with_reader(const uint8_t* row, Use use) const {
  const auto use_as = [&]<class T>(T /*type*/) {
    use([row](size_t i) { return sample_at<T>(row, i); });
  };
  if (number_format_ == SAMPLEFORMAT_IEEEFP) {
    if (bits_ == 64) return use_as(double{});
    if (bits_ == 32) return use_as(float{});
    return use([row](size_t i) { return static_cast<float>(sample_at<Float16>(row, i)); });
  }
  const bool is_signed = number_format_ == SAMPLEFORMAT_INT;
  switch (bits_) {
    case 8:
      return is_signed ? use_as(int8_t{}) : use_as(uint8_t{});
    case 16:
      return is_signed ? use_as(int16_t{}) : use_as(uint16_t{});
    case 32:
      return is_signed ? use_as(int32_t{}) : use_as(uint32_t{});
    case 64:
      return use_as(int64_t{});
    default:
      const uint32_t largest = (1U << bits_) - 1;
      const uint32_t full = !scaled_ ? largest : bits_ < 8 ? 255 : kLargest16;
      use([row, largest, full, bits = bits_](size_t i) {
        return static_cast<uint16_t>((bits_at(row, i, bits) * full + largest / 2) / largest);
      });
  }
}

// What a sample becomes in uint8 or uint16.
template <class Number>
uint16_t TiffSamples::level_of(Number value) const {
  if constexpr (std::is_unsigned_v<Number> && sizeof(Number) <= 2) {
    return value;
  } else if constexpr (std::is_integral_v<Number>) {
    const int64_t level = int64_t{value} >> shift_;
    if (level >= 0 && level <= kLargest16) return static_cast<uint16_t>(level);
  } else if (!scaled_) {
    if (value >= 0 && value <= kLargest16 && value == std::floor(value)) {
      return static_cast<uint16_t>(value);
    }
  } else if (value >= -kFloatTolerance && value <= 1 + kFloatTolerance) {
    return static_cast<uint16_t>(std::lrint(std::clamp<double>(value, 0, 1) * kLargest16));
  }
  fail_beyond_range(static_cast<double>(value));
}

void TiffSamples::fail_beyond_range(double value) const {
  std::string range = "an index is a whole number from 0 to 65,535";
  if (scaled_ && number_format_ == SAMPLEFORMAT_IEEEFP) {
    range = "floating-point pixels run from 0 to 1";
  } else if (scaled_) {
    range = "pixels run from 0 to " + with_commas((int64_t{kLargest16 + 1} << shift_) - 1);
  }
  const int digits = number_format_ == SAMPLEFORMAT_IEEEFP ? 6 : 16;
  fail(ErrorKind::decode, "the TIFF holds the value {:.{}g}, and {}.{}", value, digits, range,
       scaled_ ? " Pass color=\"stored\" to keep the values as they are." : "");
}

template <class T, class Read>
void TiffSamples::scatter(size_t plane, size_t first, size_t count, T* out, Read read) const {
  const size_t out_spacing = used_;
  const size_t in_spacing = planar_ ? 1 : stored_;
  for (size_t sample = 0; sample < (planar_ ? 1 : used_); ++sample) {
    const size_t channel = plane + sample;
    const bool is_alpha = layout_ != PixelLayout::rgb && channel > 0;
    const uint16_t flip = is_alpha ? 0 : inversion_;
    for (size_t x = 0; x < count; ++x) {
      const auto value = read((first + x) * in_spacing + sample);
      if constexpr (std::is_unsigned_v<T>) {
        out[x * out_spacing + channel] = static_cast<T>(level_of(value) ^ flip);
      } else {
        out[x * out_spacing + channel] = static_cast<T>(value);
      }
    }
  }
}

void TiffSamples::expand(const uint8_t* row, size_t plane, size_t first, size_t count,
                         uint8_t* out) const {
  const size_t bytes = size_of(dtype_);
  const bool is_stored_type =
      static_cast<size_t>(bits_) == 8 * bytes &&
      (number_format_ == SAMPLEFORMAT_UINT || layout_ == PixelLayout::bands);
  if (is_stored_type && inversion_ == 0 && (!planar_ || stored_ == 1) && used_ == stored_) {
    std::copy_n(row + first * stored_ * bytes, count * stored_ * bytes, out);
    return;
  }
  with_reader(row, [&](auto read) {
    const auto put = [&]<class T>(T /*type*/) {
      scatter(plane, first, count, reinterpret_cast<T*>(out), read);
    };
    switch (dtype_) {
      case DType::uint8:
        return put(uint8_t{});
      case DType::uint16:
        return put(uint16_t{});
      case DType::int32:
        return put(int32_t{});
      case DType::int64:
        return put(int64_t{});
      case DType::float32:
        return put(float{});
      default:
        return put(double{});
    }
  });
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
