// The passes that combine a pixel's neighbours with weights of any shape, or pick one of them.
#include <algorithm>

#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/exact.h"
#include "image/kernel/resample.h"

namespace stoker {
namespace {

// One weighted sum of shifted rows of floats. Weights of zero are left out, as most of a motion
// blur's are.
class WeightedRows {
 public:
  void clear() {
    rows_.clear();
    weights_.clear();
  }

  void add(const float* row, float weight) {
    if (weight == 0) return;
    rows_.push_back(row);
    weights_.push_back(weight);
  }

  void sum(float* out, size_t count) const {
    resample_kernels()->combine_floats(rows_.data(), weights_.data(),
                                       static_cast<int>(rows_.size()), out, count);
  }

 private:
  std::vector<const float*> rows_;
  std::vector<float> weights_;
};

void copy_edges(const ImageView& in, const ImageView& out, Size kernel) {
  const Size size = in.size;
  const int left = std::min(kernel.width / 2, size.width);
  const int top = std::min(kernel.height / 2, size.height);
  const int right = std::min((kernel.width - 1) / 2, size.width);
  const int bottom = std::min((kernel.height - 1) / 2, size.height);
  for (const Rect edge :
       {Rect{0, 0, size.width, top}, Rect{0, size.height - bottom, size.width, bottom},
        Rect{0, 0, left, size.height}, Rect{size.width - right, 0, right, size.height}}) {
    copy_image(in.crop(edge), out.crop(edge));
  }
}

}  // namespace

ImageView with_border(const Pass& pass, Size margin, const Border& border, DType dtype) {
  const Size size = pass.in.size;
  const ImageType padded{
      {size.width + 2 * margin.width, size.height + 2 * margin.height}, pass.in.channels, dtype};
  const ImageView canvas =
      padded.view(pass.image_memory.reserve(padded.bytes() + kRowSlack * sizeof(float)));
  const Rect inside{margin.width, margin.height, size.width, size.height};
  copy_converted(pass.in, canvas.crop(inside));
  draw_border(canvas, inside, border);
  return canvas.crop(inside);
}

bool run_pass(const Convolve& convolve, const Pass& pass) {
  if (!converts_quickly(pass.in.dtype)) return false;
  const Size kernel = convolve.kernel;
  const Size margin{kernel.width / 2, kernel.height / 2};
  const ImageView image = with_border(pass, margin, convolve.border, DType::float32);
  const ptrdiff_t channels = image.channels;
  const auto count = static_cast<size_t>(image.size.width * channels);
  const auto padded_count = count + static_cast<size_t>((kernel.width - 1) * channels);
  const size_t length = round_up(padded_count, kRowSlack) + kRowSlack;
  auto* const sums = pass.row_memory.reserve<float>(3 * length);
  float* const columns = sums + length;
  float* const ones = columns + length;
  std::fill_n(ones, length, 1.0F);
  const auto* weights = convolve.attachment.as<float>();
  WeightedRows terms;
  for (int y = 0; y < image.size.height; ++y) {
    const auto line = [&](int row) {
      return image.row<float>(y + row - margin.height) - margin.width * channels;
    };
    terms.clear();
    if (convolve.is_separable) {
      for (int row = 0; row < kernel.height; ++row)
        terms.add(line(row), weights[kernel.width + row]);
      terms.sum(columns, padded_count);
      terms.clear();
    }
    for (int row = 0; row < (convolve.is_separable ? 1 : kernel.height); ++row) {
      const float* values = convolve.is_separable ? columns : line(row);
      for (int column = 0; column < kernel.width; ++column) {
        terms.add(values + column * channels, weights[row * kernel.width + column]);
      }
    }
    terms.add(ones, convolve.offset);
    terms.sum(sums, count);
    store_floats(sums, pass.out.row(y), pass.out.dtype, count);
  }
  if (convolve.keeps_edges) copy_edges(pass.in, pass.out, kernel);
  return true;
}

bool run_pass(const Median& median, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  const bool holds_bytes = pass.in.dtype == DType::uint8;
  if (kernels == nullptr || !converts_quickly(pass.in.dtype)) return false;
  const int radius = median.side / 2;
  const ImageView image = with_border(pass, {radius, radius}, {BorderMode::nearest},
                                      holds_bytes ? DType::uint8 : DType::float32);
  const size_t count = static_cast<size_t>(image.size.width) * image.channels;
  std::vector<const uint8_t*> lines(static_cast<size_t>(median.side) * median.side);
  std::vector<float> values(lines.size());
  for (int y = 0; y < image.size.height; ++y) {
    for (int i = 0; i < std::ssize(lines); ++i) {
      lines[i] = image.row<uint8_t>(y + i / median.side - radius) +
                 (i % median.side - radius) * image.pixel_bytes();
    }
    if (holds_bytes) {
      kernels->median(lines.data(), static_cast<int>(lines.size()), pass.out.row<uint8_t>(y),
                      count);
      continue;
    }
    for (size_t i = 0; i < count; ++i) {
      // NaN has no place in an order, so it counts as the highest value.
      std::ranges::transform(lines, values.begin(), [i](const uint8_t* line) {
        return std::fmin(reinterpret_cast<const float*>(line)[i], INFINITY);
      });
      const auto middle = values.begin() + std::ssize(values) / 2;
      std::ranges::nth_element(values, middle);
      store_element(pass.out.row(y), pass.out.dtype, static_cast<int64_t>(i), *middle);
    }
  }
  return true;
}

bool run_pass(const BoxBlur& blur, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr) return false;
  const int reach = blur.radius + 1;
  const ImageView image = blur.is_vertical
                              ? pass.in
                              : with_border(pass, {reach, 0}, {BorderMode::nearest}, DType::uint8);
  std::vector<const uint8_t*> lines(2 * reach + 1);
  for (int y = 0; y < image.size.height; ++y) {
    for (int i = -reach; i <= reach; ++i) {
      lines[reach + i] = blur.is_vertical
                             ? image.row<uint8_t>(clamped(y + i, 0, image.size.height - 1))
                             : image.row<uint8_t>(y) + i * image.pixel_bytes();
    }
    kernels->box_blur(blur, lines.data(), pass.out.row<uint8_t>(y), image.row_bytes());
  }
  return true;
}

}  // namespace stoker
