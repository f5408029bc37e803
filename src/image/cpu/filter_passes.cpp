#include <limits>

#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/exact.h"
#include "image/kernel/filter.h"
#include "image/kernel/format.h"
#include "image/kernel/resample.h"

namespace stoker {
namespace {

constexpr size_t kMinSharpenedElements = 16;
constexpr int kMaxFixedBlurRadius = 32;  // each tap adds a rounding error

// Returns the weights from the middle outwards, normalised over both sides.
std::vector<float> half_kernel(const Blur& blur, int radius) {
  std::vector<float> weights;
  float total = 0;
  for (int offset = 0; offset <= radius; ++offset) {
    total += weights.emplace_back(blur.weight(offset)) * (offset == 0 ? 1.0F : 2.0F);
  }
  for (float& weight : weights) weight /= total;
  while (weights.size() > 1 && weights.back() < 0x1p-24F) weights.pop_back();
  return weights;
}

// Sums pairs of rows that lie at equal distances, in fixed point.
class FixedBlur {
 public:
  using Element = int16_t;

  FixedBlur(const Blur& blur, int radius) {
    int rest = 1 << 14;
    for (const float weight : half_kernel(blur, radius)) {
      const auto fixed = static_cast<int16_t>(weights_.empty() ? 0 : std::lround(weight * 32768));
      if (fixed == 0 && !weights_.empty()) break;
      rest -= weights_.emplace_back(fixed);
    }
    weights_.front() = static_cast<int16_t>(rest);
    before_.resize(weights_.size());
    after_.resize(weights_.size());
  }

  int radius() const { return static_cast<int>(weights_.size()) - 1; }

  void point(int offset, const int16_t* row) {
    if (offset <= 0) before_[static_cast<size_t>(-offset)] = row;
    if (offset >= 0) after_[static_cast<size_t>(offset)] = row;
  }

  static void load(const std::byte* in, DType /*dtype*/, int16_t* out, size_t count) {
    filter_kernels()->widen(reinterpret_cast<const uint8_t*>(in), out, count);
  }
  void sum(int16_t* out, size_t count) const { filter_kernels()->smooth(taps(), out, count); }
  void store(int16_t* /*spare*/, std::byte* out, DType /*dtype*/, size_t count) const {
    filter_kernels()->smooth_to_bytes(taps(), reinterpret_cast<uint8_t*>(out), count);
  }

 private:
  SymmetricTaps taps() const {
    return {before_.data(), after_.data(), weights_.data(), radius() + 1};
  }

  std::vector<int16_t> weights_;
  std::vector<const int16_t*> before_;
  std::vector<const int16_t*> after_;
};

class FloatBlur {
 public:
  using Element = float;

  FloatBlur(const Blur& blur, int radius) {
    const std::vector<float> half = half_kernel(blur, radius);
    weights_.assign(half.rbegin(), half.rend());
    weights_.insert(weights_.end(), half.begin() + 1, half.end());
    rows_.resize(weights_.size());
  }

  int radius() const { return static_cast<int>(weights_.size() / 2); }
  void point(int offset, const float* row) { rows_[static_cast<size_t>(radius() + offset)] = row; }

  static void load(const std::byte* in, DType dtype, float* out, size_t count) {
    load_floats(in, dtype, out, count);
  }
  void sum(float* out, size_t count) const {
    resample_kernels()->combine_floats(rows_.data(), weights_.data(), 2 * radius() + 1, out, count);
  }
  void store(float* spare, std::byte* out, DType dtype, size_t count) const {
    sum(spare, count);
    store_floats(spare, out, dtype, count);
  }

 private:
  std::vector<float> weights_;
  std::vector<const float*> rows_;
};

// Blurs each row into a ring buffer, and then blurs down the ring's columns.
template <class Axis>
void blur_with(const Blur& blur, const Pass& pass) {
  using Element = typename Axis::Element;
  Axis across(blur, blur.radius.width);
  Axis down(blur, blur.radius.height);
  const Size size = pass.in.size;
  const ptrdiff_t channels = pass.in.channels;
  const auto count = static_cast<size_t>(size.width * channels);
  const size_t length = round_up(count, kRowSlack) + kRowSlack;
  const size_t margin = round_up(static_cast<size_t>(across.radius() * channels), kRowSlack);
  const int slots = std::min(2 * down.radius() + 1, size.height);
  Element* line = pass.row_memory.reserve<Element>(length + 2 * margin) + margin;
  auto* ring = pass.image_memory.reserve<Element>(static_cast<size_t>(slots) * length);
  const auto slot = [&](int y) { return ring + static_cast<size_t>(y % slots) * length; };
  for (int i = -across.radius(); i <= across.radius(); ++i) across.point(i, line + i * channels);

  int loaded = 0;
  for (int y = 0; y < size.height; ++y) {
    for (; loaded <= std::min(y + down.radius(), size.height - 1); ++loaded) {
      Axis::load(pass.in.row(loaded), pass.in.dtype, line, count);
      for (int i = 1; i <= across.radius(); ++i) {
        for (const int x : {-i, size.width - 1 + i}) {
          const Element* source = line + index_within(x, size.width, BorderMode::mirror) * channels;
          for (ptrdiff_t c = 0; c < channels; ++c) line[x * channels + c] = source[c];
        }
      }
      across.sum(slot(loaded), count);
    }
    for (int i = -down.radius(); i <= down.radius(); ++i) {
      down.point(i, slot(index_within(y + i, size.height, BorderMode::mirror)));
    }
    down.store(line, pass.out.row(y), pass.out.dtype, count);
  }
}

void blend_edges(const Sharpen& sharpen, const ImageView& image) {
  const auto blend_run = [&](uint8_t* values, size_t count) {
    for (size_t i = 0; i < count; ++i)
      values[i] = static_cast<uint8_t>(sharpen(values[i], values[i]));
  };
  for (int y = 0; y < image.size.height; ++y) {
    auto* row = image.row<uint8_t>(y);
    if (y == 0 || y + 1 == image.size.height) {
      blend_run(row, image.row_bytes());
    } else {
      blend_run(row, image.pixel_bytes());
      blend_run(row + image.row_bytes() - image.pixel_bytes(), image.pixel_bytes());
    }
  }
}

}  // namespace

bool run_pass(const Blur& blur, const Pass& pass) {
  if (!converts_quickly(pass.in.dtype)) return false;
  if (pass.in.dtype == DType::uint8 &&
      std::max(blur.radius.width, blur.radius.height) <= kMaxFixedBlurRadius) {
    blur_with<FixedBlur>(blur, pass);
  } else {
    blur_with<FloatBlur>(blur, pass);
  }
  return true;
}

bool run_pass(const Sharpen& sharpen, const Pass& pass) {
  const FilterKernels* kernels = filter_kernels();
  const auto channels = static_cast<size_t>(pass.in.channels);
  const size_t count = pass.in.row_bytes();
  if (kernels == nullptr || pass.in.dtype != DType::uint8 || pass.type.white != 255 ||
      count < 2 * channels + kMinSharpenedElements) {
    return false;
  }
  auto* sums = pass.row_memory.reserve<int16_t>(count);
  copy_image(pass.in, pass.out);
  if (sharpen.library == Library::torch) blend_edges(sharpen, pass.out);
  for (int y = 1; y + 1 < pass.in.size.height; ++y) {
    const auto* in = pass.in.row<uint8_t>(y);
    auto* out = pass.out.row<uint8_t>(y);
    if (sharpen.is_exact) {
      exact_kernels()->sharpen(sharpen, in + channels, pass.in.channels, pass.in.stride,
                               out + channels, count - 2 * channels);
    } else {
      kernels->sharpen(static_cast<float>(sharpen.factor), in, pass.in.stride, channels, sums, out,
                       count);
    }
  }
  return true;
}

bool run_pass(const Paste& paste, const Pass& pass) {
  copy_image(pass.in, pass.out);
  Writer writer;
  writer.start(pass.type, nullptr, Layout::nhwc, pass.out.data, false);
  writer.paste(paste);
  return true;
}

bool run_pass(const Paint& paint, const Pass& pass) {
  if (!paint.is_plain() && !converts_quickly(pass.in.dtype)) return false;
  const ImageView area = pass.out.crop(paint.area);
  if (area.size != pass.in.size) copy_image(pass.in, pass.out);
  if (paint.is_plain()) {
    fill_image(area, paint.value);
    return true;
  }

  const size_t count = static_cast<size_t>(area.size.width) * static_cast<size_t>(area.channels);
  const size_t length = round_up(count, kRowSlack) + kRowSlack;
  auto* values = pass.row_memory.reserve<float>(length);
  PerChannel scales = PerChannel::all(1);
  const Scaling adding(area.channels, scales.values, paint.value.values);
  const ConvertKernel load = format_kernels()->converter(area.dtype, DType::float32);
  const ImageView line = ImageView::dense(reinterpret_cast<std::byte*>(values),
                                          {area.size.width, 1}, area.channels, DType::float32);
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (int y = 0; y < area.size.height; ++y) {
    if (paint.adds) {
      load(adding, pass.in.crop(paint.area).row(y), line.data, count, false);
    } else {
      fill_image(line, paint.value);
    }
    filter_kernels()->add_noise(paint.key, static_cast<uint32_t>(static_cast<size_t>(y) * count),
                                paint.sigma, paint.clamps ? 0 : -kInfinity,
                                paint.clamps ? pass.type.white : kInfinity, values, count);
    store_floats(values, area.row(y), area.dtype, count);
  }
  return true;
}

}  // namespace stoker
