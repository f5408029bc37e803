#include "image/cpu/writer.h"

#include "image/cpu/rows.h"

namespace stoker {
namespace {

constexpr size_t kPixelsInCache = 1536;

// A batch of larger images does not stay in cache, and fetching the lines that are about to be
// overwritten would only double the traffic.
constexpr size_t kBypassCacheFrom = size_t{256} << 10;

}  // namespace

bool Writer::can_convert(DType from, DType to) {
  const FormatKernels* kernels = format_kernels();
  return kernels != nullptr && kernels->converter(from, to) != nullptr;
}

void Writer::start(const ImageType& input, const Convert* convert, Layout layout,
                   std::byte* destination, bool is_last) {
  kernels_ = format_kernels();
  input_ = input;
  output_ = convert != nullptr ? result_type(*convert, input) : input;
  planar_ = layout == Layout::nchw && input.channels > 1;
  destination_ = destination;
  convert_ = convert != nullptr ? kernels_->converter(input.dtype, output_.dtype) : nullptr;
  bypass_cache_ = convert != nullptr && is_last && output_.bytes() >= kBypassCacheFrom;
  scalings_.clear();
  for (int c = 0; convert != nullptr && c < (planar_ ? input.channels : 1); ++c) {
    scalings_.emplace_back(planar_ ? 1 : input.channels, convert->scale.values + c,
                           convert->offset.values + c);
  }
}

void Writer::write(const ImageView& strip, int first_row) {
  if (strip.row_bytes() == 0) return;
  const auto width = static_cast<size_t>(strip.size.width);
  const int rows_at_once = is_dense(strip) ? strip.size.height : 1;
  for (int y = 0; y < strip.size.height; y += rows_at_once) {
    write_run(strip.row(y), static_cast<size_t>(first_row + y) * width,
              static_cast<size_t>(rows_at_once) * width);
  }
}

void Writer::finish() const {
  if (bypass_cache_) kernels_->finish_writing();
}

void Writer::write_run(const std::byte* in, size_t first_pixel, size_t pixels) {
  const auto channels = static_cast<size_t>(input_.channels);
  const size_t in_size = size_of(input_.dtype);
  const size_t out_size = size_of(output_.dtype);
  if (!planar_) {
    std::byte* out = destination_ + first_pixel * channels * out_size;
    if (convert_ != nullptr) {
      convert_(scalings_.front(), in, out, pixels * channels, bypass_cache_);
    } else {
      std::memcpy(out, in, pixels * channels * in_size);
    }
    return;
  }
  const size_t plane_bytes = static_cast<size_t>(input_.size.area()) * out_size;
  std::byte* out = destination_ + first_pixel * out_size;
  if (convert_ == nullptr) {
    split(in, out, plane_bytes, pixels);
    return;
  }
  std::byte* planes = planes_.reserve(kPixelsInCache * channels * in_size);
  for (size_t done = 0; done < pixels; done += kPixelsInCache) {
    const size_t count = std::min(kPixelsInCache, pixels - done);
    split(in + done * channels * in_size, planes, kPixelsInCache * in_size, count);
    for (size_t c = 0; c < channels; ++c) {
      convert_(scalings_[c], planes + c * kPixelsInCache * in_size,
               out + c * plane_bytes + done * out_size, count, bypass_cache_);
    }
  }
}

void Writer::split(const std::byte* in, std::byte* out, size_t plane_bytes, size_t pixels) const {
  const auto channels = static_cast<size_t>(input_.channels);
  const size_t size = size_of(input_.dtype);
  if (kernels_ != nullptr && channels == 3 && size <= 4) {
    kernels_->split_rgb(in, size, out, plane_bytes, pixels);
    return;
  }
  std::array<int32_t, 64> offsets{};
  for (size_t i = 0; i < offsets.size(); ++i)
    offsets[i] = static_cast<int32_t>(i * channels * size);
  for (size_t done = 0; done < pixels; done += offsets.size()) {
    for (size_t c = 0; c < channels; ++c) {
      gather_pixels(in + (done * channels + c) * size, offsets.data(), size, false,
                    out + c * plane_bytes + done * size, std::min(offsets.size(), pixels - done));
    }
  }
}

void Writer::fill(Rect area, const PerChannel& color) const {
  if (!planar_) {
    fill_image(output_.view(destination_).crop(area), color);
    return;
  }
  const ImageType plane{output_.size, 1, output_.dtype};
  for (int c = 0; c < output_.channels; ++c) {
    fill_image(plane.view(destination_ + static_cast<size_t>(c) * plane.bytes()).crop(area),
               PerChannel::all(color[c]));
  }
}

}  // namespace stoker
