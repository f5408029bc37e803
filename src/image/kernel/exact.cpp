// Most of these are plain loops over the definitions, which the compiler vectorises for each
// target. CMakeLists.txt gives this file the options that allow that without changing a result.
#include "image/kernel/exact.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/exact.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

constexpr size_t kChunk = 256;

// Some pixels with a row for each channel, which is the form that compilers vectorise well.
struct Planes {
  HWY_ALIGN uint8_t values[3][kChunk] = {};

  void load(const uint8_t* in, int channels, size_t pixels) {
    size_t i = 0;
    for (; channels == 3 && i + kVectorBytes <= pixels; i += kVectorBytes) {
      Bytes rgb[3];
      hn::LoadInterleaved3(kU8, in + 3 * i, rgb[0], rgb[1], rgb[2]);
      for (size_t c = 0; c < 3; ++c) hn::Store(rgb[c], kU8, values[c] + i);
    }
    for (int c = 0; c < 3; ++c) {
      if (channels == 1) std::memcpy(values[c], in, pixels);
      for (size_t rest = i; channels == 3 && rest < pixels; ++rest)
        values[c][rest] = in[3 * rest + c];
    }
  }

  void store(uint8_t* out, int channels, size_t pixels) const {
    if (channels == 1) {
      std::memcpy(out, values[0], pixels);
      return;
    }
    size_t i = 0;
    for (; i + kVectorBytes <= pixels; i += kVectorBytes) {
      hn::StoreInterleaved3(hn::Load(kU8, values[0] + i), hn::Load(kU8, values[1] + i),
                            hn::Load(kU8, values[2] + i), kU8, out + 3 * i);
    }
    for (; i < pixels; ++i) {
      for (size_t c = 0; c < 3; ++c) out[3 * i + c] = values[c][i];
    }
  }

  Triple at(size_t i) const { return {values[0][i], values[1][i], values[2][i]}; }
};

struct PixelRun {
  const uint8_t* in;
  uint8_t* out;
  size_t pixels;
  int channels_in = 3;
  int channels_out = 3;
};

template <class Change>
[[gnu::flatten]] HWY_NOINLINE void change_pixels(const PixelRun run, const Change change) {
  Planes planes;
  for (size_t done = 0; done < run.pixels; done += kChunk) {
    const size_t count = HWY_MIN(kChunk, run.pixels - done);
    planes.load(run.in + done * run.channels_in, run.channels_in, count);
    for (size_t i = 0, end = hwy::RoundUpTo(count, kVectorBytes); i < end; ++i) {
      const Triple result = change(planes.at(i));
      planes.values[0][i] = static_cast<uint8_t>(result.first);
      planes.values[1][i] = static_cast<uint8_t>(result.second);
      planes.values[2][i] = static_cast<uint8_t>(result.third);
    }
    planes.store(run.out + done * run.channels_out, run.channels_out, count);
  }
}

// Calls `work` with the library as a constant.
template <class Work>
void with_library(Library library, const Work& work) {
  if (library == Library::pillow) return work(std::integral_constant<Library, Library::pillow>());
  if (library == Library::torch) return work(std::integral_constant<Library, Library::torch>());
  if (library == Library::torch_v2)
    return work(std::integral_constant<Library, Library::torch_v2>());
  work(std::integral_constant<Library, Library::opencv>());
}

void blend_with_gray(const GrayBlend& blend, float mean, int channels, const uint8_t* in,
                     uint8_t* out, size_t pixels) {
  const PixelRun run{in, out, pixels, channels, blend.channels};
  const double factor = blend.factor;
  if (channels == 1 && !blend.from_mean)
    return change_pixels(run, [](Triple gray) { return gray; });
  with_library(blend.library, [&]<Library kLibrary>(std::integral_constant<Library, kLibrary>) {
    if (blend.from_mean) {
      change_pixels(run, [=](Triple rgb) {
        return GrayBlend{kLibrary, factor, 3, true}(mean, rgb);
      });
    } else {
      change_pixels(run, [=](Triple rgb) {
        return GrayBlend{kLibrary, factor}(static_cast<float>(gray_of(kLibrary, rgb)), rgb);
      });
    }
  });
}

uint64_t sum_gray(Library library, int channels, const uint8_t* in, size_t pixels) {
  uint64_t total = 0;
  for (size_t done = 0; done < pixels; done += kChunk) {
    const size_t count = HWY_MIN(kChunk, pixels - done);
    uint8_t grays[kChunk];
    blend_with_gray({library, 0, 1}, 0, channels, in + done * channels, grays, count);
    uint32_t sum = 0;
    for (size_t i = 0; i < count; ++i) sum += grays[i];
    total += sum;
  }
  return total;
}

void change_color_space(const ChangeColorSpace& change, const uint8_t* in, uint8_t* out,
                        size_t pixels) {
  using Space = ChangeColorSpace::Space;
  const PixelRun run{in, out, pixels};
  const auto* tables = change.attachment.as<LabTables>();
  if (change.space == Space::pillow_hsv) {
    if (change.to_rgb) return change_pixels(run, [](Triple hsv) { return rgb_of_pillow_hsv(hsv); });
    change_pixels(run, [](Triple rgb) { return pillow_hsv_of(rgb); });
  } else if (change.space == Space::lab) {
    if (change.to_rgb)
      return change_pixels(run, [=](Triple lab) { return rgb_of_lab(*tables, lab); });
    change_pixels(run, [=](Triple rgb) { return lab_of(*tables, rgb); });
  } else if (!change.to_rgb) {
    change_pixels(run, [](Triple rgb) { return opencv_hsv_of(rgb); });
  } else {
    const auto convert = [&](size_t first, size_t end, float half) {
      change_pixels({in + 3 * first, out + 3 * first, end - first},
                    [=](Triple hsv) { return rgb_of_opencv_hsv(hsv, half); });
    };
    const size_t in_vectors = pixels - pixels % kOpenCvVectorPixels;
    convert(0, in_vectors, 0);
    convert(in_vectors, pixels, 0.5F);
  }
}

void turn_hue(const TorchHue& hue, const uint8_t* in, uint8_t* out, size_t pixels) {
  const float turn = hue.turn;
  if (hue.is_second_api) {
    change_pixels({in, out, pixels}, [=](Triple rgb) { return TorchHue{turn, true}(rgb); });
  } else {
    change_pixels({in, out, pixels}, [=](Triple rgb) { return TorchHue{turn, false}(rgb); });
  }
}

void permute_channels(const PermuteChannels& permute, const uint8_t* in, uint8_t* out,
                      size_t pixels) {
  change_pixels({in, out, pixels}, permute);
}

template <Library kLibrary>
void sharpen_as(double factor, const uint8_t* HWY_RESTRICT in, ptrdiff_t channels, ptrdiff_t stride,
                uint8_t* HWY_RESTRICT out, size_t count) {
  const Sharpen blend{factor, true, kLibrary};
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(count); ++i) {
    const auto three = [&](ptrdiff_t at) { return in[at - channels] + in[at] + in[at + channels]; };
    const auto sum =
        static_cast<uint16_t>(three(i - stride) + three(i) + three(i + stride) + 4 * in[i] + 6);
    const int smooth = sum / 13;
    out[i] = static_cast<uint8_t>(blend(static_cast<float>(smooth), in[i]));
  }
}

void sharpen(const Sharpen& given, const uint8_t* in, ptrdiff_t channels, ptrdiff_t stride,
             uint8_t* out, size_t count) {
  with_library(given.library, [&]<Library kLibrary>(std::integral_constant<Library, kLibrary>) {
    sharpen_as<kLibrary>(given.factor, in, channels, stride, out, count);
  });
}

// A weight has 24 bits, so it is split in two for 16-bit multiplications. kLines is the number of
// lines within the radius, or 0 for any number.
template <int kLines>
void box_blur_vectors(const BoxBlur& blur, const uint8_t* const* given_lines, uint8_t* out,
                      size_t count) {
  constexpr int kLowBits = 10;
  const auto pair_of = [](uint32_t inner, uint32_t outer) HWY_ATTR {
    return hn::BitCast(kI16, hn::Set(kU32, inner | outer << 16));
  };
  const Shorts high = pair_of(blur.inner_weight >> kLowBits, blur.outer_weight >> kLowBits);
  const Shorts low =
      pair_of(blur.inner_weight % (1 << kLowBits), blur.outer_weight % (1 << kLowBits));
  const auto mean = [&](Shorts sums) HWY_ATTR {
    const Ints total =
        hn::Add(multiply_pairs(sums, high), hn::ShiftRight<kLowBits>(multiply_pairs(sums, low)));
    return hn::ShiftRight<BoxBlur::kBits - kLowBits - 1>(total);  // in half levels
  };

  // A copy, since the compiler must otherwise assume that a store to `out` changes the pointers.
  const uint8_t* own_lines[kLines + 2];
  std::copy_n(given_lines, kLines + 2, own_lines);
  const uint8_t* const* lines = kLines > 0 ? own_lines : given_lines;
  const int last = (kLines > 0 ? kLines : 2 * blur.radius + 1) + 1;
  const auto levels_at = [&](size_t i) HWY_ATTR {
    Shorts inner = load_widened(lines[1] + i);
#pragma GCC unroll 2
    for (int line = 2; line < last; ++line) inner = hn::Add(inner, load_widened(lines[line] + i));
    const Shorts outer = hn::Add(load_widened(lines[0] + i), load_widened(lines[last] + i));
    const Shorts halves = hn::ReorderDemote2To(kI16, mean(hn::InterleaveLower(kI16, inner, outer)),
                                               mean(hn::InterleaveUpper(kI16, inner, outer)));
    return hn::BitCast(kI16, hn::AverageRound(hn::BitCast(kU16, halves), hn::Zero(kU16)));
  };
  for (size_t i = 0; i + kShorts < count; i += kShorts) store_saturated(levels_at(i), out + i);
  store_saturated(levels_at(count - kShorts), out + count - kShorts);
}

void box_blur(const BoxBlur& blur, const uint8_t* const* lines, uint8_t* out, size_t count) {
  // The sums must fit in signed 16-bit lanes.
  if (count >= kShorts && 255 * (2 * blur.radius + 1) <= INT16_MAX) {
    constexpr std::array kByRadius = {box_blur_vectors<1>, box_blur_vectors<3>,
                                      box_blur_vectors<0>};
    return kByRadius[HWY_MIN(blur.radius, 2)](blur, lines, out, count);
  }
  const int last = 2 * blur.radius + 2;
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = HWY_MIN(kChunk, count - done);
    uint16_t sums[kChunk] = {};
    for (int line = 1; line < last; ++line) {
      for (size_t i = 0; i < length; ++i) sums[i] += lines[line][done + i];
    }
    for (size_t i = done; i < done + length; ++i) {
      out[i] = static_cast<uint8_t>(blur.mean(sums[i - done], lines[0][i] + lines[last][i]));
    }
  }
}

// Finds the median bit by bit, from the top: a bit is set if at most half the values lie below.
void median(const uint8_t* const* lines, int line_count, uint8_t* out, size_t count) {
  const Bytes half = hn::Set(kU8, static_cast<uint8_t>(line_count / 2));
  for (size_t i = 0; i < count; i += kVectorBytes) {
    Bytes found = hn::Zero(kU8);
    for (int bit = 128; bit > 0; bit /= 2) {
      const Bytes tried = hn::Or(found, hn::Set(kU8, static_cast<uint8_t>(bit)));
      Bytes lower = hn::Set(kU8, static_cast<uint8_t>(line_count));
      for (int line = 0; line < line_count; ++line) {
        const Bytes least = hn::Min(hn::LoadU(kU8, lines[line] + i), tried);
        lower = hn::Add(lower, hn::VecFromMask(kU8, hn::Eq(least, tried)));  // adds -1
      }
      found = hn::IfThenElse(hn::Eq(hn::Min(lower, half), lower), tried, found);
    }
    uint8_t values[kVectorBytes];
    hn::StoreU(found, kU8, values);
    std::memcpy(out + i, values, HWY_MIN(kVectorBytes, count - i));
  }
}

// A lane for each channel of one pixel.
constexpr Tag<double> kF64;
using Doubles = hn::Vec<Tag<double>>;
constexpr int kDoubles = kVectorBytes / sizeof(double);

constexpr hn::Rebind<int32_t, Tag<double>> kWholes;

template <class Vector>
HWY_INLINE Doubles as_doubles(Vector values) {
  if constexpr (std::is_same_v<Vector, Doubles>) {
    return values;
  } else {
    return hn::PromoteTo(kF64, values);
  }
}

// interpolate_as_pillow() on vectors, of doubles or of whole numbers, whose sums are quicker.
// Shears and shifts often need no interpolation along one axis.
template <bool kIsCubic, class Read>
HWY_INLINE Doubles interpolate(double share, const Read& value) {
  const auto from = value(0);
  if (share == 0) return as_doubles(from);
  const auto to = value(1);
  const Doubles t = hn::Set(kF64, share);
  if constexpr (!kIsCubic) return as_doubles(from) + as_doubles(to - from) * t;
  const auto before = value(-1);
  const auto after = value(2);
  const auto fall = before - from;
  const Doubles square = as_doubles(fall + fall + to - after);
  const Doubles cube = as_doubles(from - before - to + after);
  return as_doubles(from) + t * (as_doubles(to - before) + t * (square + t * cube));
}

// Where some pixels of a row come from. Finding that in a loop of its own keeps the chain of
// dependent instructions short enough for the processor to overlap several pixels.
struct WarpedPixels {
  static constexpr int kMost = 64;
  static constexpr int32_t kFilled = INT32_MIN;

  int32_t offsets[kMost];
  double across[kMost];
  double down[kMost];

  template <bool kIsAffine>
  void locate(const PillowWarp warp, const WarpSource source, int first_x, int y) {
    for (int i = 0; i < kMost; ++i) {
      Point at;
      const bool is_inside = warp.locate(first_x + i, y, source.size, kIsAffine, at);
      const Point corner{std::floor(at.x), std::floor(at.y)};
      const double offset = corner.y * source.stride + corner.x * source.channels;
      offsets[i] = static_cast<int32_t>(is_inside ? offset : kFilled);
      across[i] = at.x - corner.x;
      down[i] = at.y - corner.y;
    }
  }
};

template <bool kIsCubic>
[[gnu::flatten]] void warp_pixels(const PillowWarp& warp, const WarpSource source, int y,
                                  uint8_t* out) {
  const hn::Rebind<uint8_t, Tag<double>> bytes;
  const bool is_affine = warp.to_source.is_affine();
  const bool is_nearest = warp.interpolation == Interpolation::nearest;
  uint8_t fill[4] = {};
  for (int c = 0; c < source.channels; ++c) fill[c] = static_cast<uint8_t>(warp.fill[c]);
  WarpedPixels pixels;
  for (int first = 0; first < warp.size.width; first += WarpedPixels::kMost) {
    is_affine ? pixels.locate<true>(warp, source, first, y)
              : pixels.locate<false>(warp, source, first, y);
    const int count = HWY_MIN(WarpedPixels::kMost, warp.size.width - first);
    for (int i = 0; i < count; ++i, out += source.channels) {
      const bool is_filled = pixels.offsets[i] == WarpedPixels::kFilled;
      const uint8_t* pixel =
          is_filled ? fill : reinterpret_cast<const uint8_t*>(source.origin) + pixels.offsets[i];
      if (is_filled || is_nearest) {
        std::memcpy(out, pixel, sizeof(fill));
        continue;
      }
      for (int c = 0; c < source.channels; c += kDoubles) {
        const Doubles value = interpolate<kIsCubic>(pixels.down[i], [&](ptrdiff_t down) HWY_ATTR {
          return interpolate<kIsCubic>(pixels.across[i], [&](ptrdiff_t across) HWY_ATTR {
            const uint8_t* values = pixel + down * source.stride + across * source.channels + c;
            return hn::PromoteTo(kWholes, hn::LoadU(bytes, values));
          });
        });
        hn::StoreU(hn::DemoteTo(bytes, hn::DemoteTo(kWholes, value)), bytes, out + c);
      }
    }
  }
}

void warp_row(const PillowWarp& warp, const WarpSource& source, int y, uint8_t* out) {
  (warp.interpolation == Interpolation::bicubic ? warp_pixels<true>
                                                : warp_pixels<false>)(warp, source, y, out);
}

template <bool kIsPerspective, bool kIsFused>
[[gnu::flatten]] void locate_as_torch(TorchWarp warp, int axis, int first_x, int y, int length,
                                      float* HWY_RESTRICT positions) {
  warp.is_perspective = kIsPerspective;
  warp.is_fused = kIsFused;
  for (int i = 0; i < WarpedPixels::kMost; ++i)
    positions[i] = warp.locate(axis, first_x + i, y, length);
}

[[gnu::flatten]] void torch_warp_row(const TorchWarp& given, const WarpSource& image, int y,
                                     bool rounds, float* HWY_RESTRICT out) {
  using Four = float __attribute__((vector_size(16)));
  const TorchWarp warp = given;
  const WarpSource source = image;
  const auto locate =
      warp.is_perspective
          ? (warp.is_fused ? locate_as_torch<true, true> : locate_as_torch<true, false>)
          : (warp.is_fused ? locate_as_torch<false, true> : locate_as_torch<false, false>);
  Four fill = {};
  for (int c = 0; c < source.channels; ++c) fill[c] = warp.fill[c];
  constexpr int kMost = WarpedPixels::kMost;
  for (int first = 0; first < warp.size.width; first += kMost) {
    float across[kMost];
    float down[kMost];
    float covered[kMost];
    int32_t offsets[kMost];
    locate(warp, 0, first, y, source.size.width, across);
    locate(warp, 1, first, y, source.size.height, down);
    for (int i = 0; i < kMost; ++i) {
      covered[i] = TorchWarp::coverage(across[i], source.size.width) *
                   TorchWarp::coverage(down[i], source.size.height);
      const float left = std::floor(across[i]);
      const float top = std::floor(down[i]);
      offsets[i] =
          static_cast<int>(top) * source.stride + static_cast<int>(left) * source.pixel_bytes;
      across[i] -= left;
      down[i] -= top;
    }
    for (int i = 0; i < HWY_MIN(kMost, warp.size.width - first); ++i) {
      const auto read = [&](ptrdiff_t right, ptrdiff_t below) {
        Four pixel;
        std::memcpy(&pixel,
                    source.origin + offsets[i] + below * source.stride + right * source.pixel_bytes,
                    sizeof(pixel));
        return pixel;
      };
      Four value =
          warp.is_nearest ? read(0, 0) : interpolate_as_torch<Four>(across[i], down[i], read);
      if (warp.has_fill) value = value * covered[i] + fill * (1 - covered[i]);
      std::memcpy(out + ptrdiff_t{first + i} * source.channels, &value, sizeof(value));
    }
  }
  for (int i = 0; rounds && i < warp.size.width * source.channels; ++i) out[i] = std::rint(out[i]);
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(ExactKernels, exact_kernels, blend_with_gray, sum_gray, change_color_space,
                      turn_hue, permute_channels, sharpen, box_blur, median, warp_row,
                      torch_warp_row)
