#include "image/cpu/writer.h"

#include "base/memory/streaming_copy.h"
#include "image/codec/bytes.h"
#include "image/cpu/rows.h"

namespace stoker {
namespace {

constexpr size_t kPixelsInCache = 1536;

// A batch of larger images does not stay in cache, and fetching the lines that are about to be
// overwritten would only double the traffic.
constexpr size_t kBypassCacheFrom = size_t{256} << 10;

// Returns how many it has done. One store for four entries is quicker than a store for each, and
// than the gather instruction, which some processors' microcode makes several times slower.
size_t look_up_fours(const float* table, const uint8_t* values, float* entries, size_t count) {
  using Four = float __attribute__((vector_size(16)));
  size_t done = 0;
#pragma GCC unroll 2
  for (; done + 4 <= count; done += 4) {
    const uint32_t word = little32(values + done);
    const Four four = {table[word & 255], table[word >> 8 & 255], table[word >> 16 & 255],
                       table[word >> 24]};
    std::memcpy(entries + done, &four, sizeof(four));
  }
  return done;
}

}  // namespace

bool Writer::can_do(const Instruction& instruction) {
  const FormatKernels* kernels = format_kernels();
  if (kernels == nullptr) return false;
  const DType result = instruction.output.dtype;
  if (std::holds_alternative<Lookup>(instruction.primitive)) {
    return result != DType::uint8 && kernels->converter(DType::float32, result) != nullptr;
  }
  return std::holds_alternative<Convert>(instruction.primitive) &&
         kernels->converter(instruction.input.dtype, result) != nullptr;
}

void Writer::start(const ImageType& input, const Instruction* conversion, Layout layout,
                   std::byte* destination, bool is_last) {
  kernels_ = format_kernels();
  input_ = input;
  output_ = conversion != nullptr ? conversion->output : input;
  planar_ = layout == Layout::nchw && input.channels > 1;
  destination_ = destination;
  bypass_cache_ = conversion != nullptr && is_last && output_.bytes() >= kBypassCacheFrom;
  joins_rows_ = bypass_cache_ && !planar_ && output_.dtype == DType::float32 &&
                (input.channels == 1 || input.channels == 3);
  held_count_ = first_aligned_ = 0;
  const auto starts_line = [&](size_t pixel) {
    const size_t offset = pixel * input.channels * sizeof(float);
    return (reinterpret_cast<uintptr_t>(destination) + offset) % kCacheLineBytes == 0;
  };
  while (joins_rows_ && first_aligned_ < kPixelsInLines && !starts_line(first_aligned_))
    ++first_aligned_;
  scalings_.clear();
  convert_ = nullptr;
  if (conversion == nullptr) return;
  const auto* lookup = std::get_if<Lookup>(&conversion->primitive);
  table_ = lookup != nullptr ? lookup->attachment.as<float>() : nullptr;
  convert_ = kernels_->converter(lookup != nullptr ? DType::float32 : input.dtype, output_.dtype);
  const auto* convert = std::get_if<Convert>(&conversion->primitive);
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
    (this->*(joins_rows_ ? &Writer::write_whole_lines : &Writer::write_run))(
        strip.row(y), static_cast<size_t>(first_row + y) * width,
        static_cast<size_t>(rows_at_once) * width);
  }
}

// A streaming store of a part of a cache line is slow, so that part waits for the rest.
void Writer::write_whole_lines(const std::byte* in, size_t first_pixel, size_t pixels) {
  const size_t pixel_bytes = input_.channels * size_of(input_.dtype);
  if (first_held_ + held_count_ != first_pixel) write_held();
  const size_t to_line = (first_aligned_ - first_pixel) % kPixelsInLines;
  hold(in, first_pixel, std::min(to_line, pixels));
  if (pixels < to_line) return;
  write_held();
  const size_t end = pixels - (pixels - to_line) % kPixelsInLines;
  write_run(in + to_line * pixel_bytes, first_pixel + to_line, end - to_line);
  hold(in + end * pixel_bytes, first_pixel + end, pixels - end);
}

void Writer::hold(const std::byte* in, size_t first_pixel, size_t pixels) {
  if (pixels == 0) return;
  const size_t pixel_bytes = input_.channels * size_of(input_.dtype);
  if (held_count_ == 0) first_held_ = first_pixel;
  std::memcpy(&held_[held_count_ * pixel_bytes], in, pixels * pixel_bytes);
  held_count_ += pixels;
}

void Writer::write_held() {
  if (held_count_ > 0) write_run(held_.data(), first_held_, held_count_);
  held_count_ = 0;
}

void Writer::finish() {
  write_held();
  if (bypass_cache_) kernels_->finish_writing();
}

void Writer::write_run(const std::byte* in, size_t first_pixel, size_t pixels) {
  const auto channels = static_cast<size_t>(input_.channels);
  const size_t in_size = size_of(input_.dtype);
  const size_t out_size = size_of(output_.dtype);
  if (!planar_) {
    std::byte* out = destination_ + first_pixel * channels * out_size;
    if (convert_ != nullptr) {
      convert(0, channels, in, out, pixels);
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
      convert(c, 1, planes + c * kPixelsInCache * in_size, out + c * plane_bytes + done * out_size,
              count);
    }
  }
}

void Writer::convert(size_t first_channel, size_t channels, const std::byte* in, std::byte* out,
                     size_t pixels) {
  if (table_ == nullptr) {
    convert_(scalings_[first_channel], in, out, pixels * channels, bypass_cache_);
    return;
  }
  auto* const entries = entries_.reserve<float>(kPixelsInCache * channels);
  const size_t total = pixels * channels;
  for (size_t done = 0; done < total; done += kPixelsInCache * channels) {
    const size_t count = std::min(kPixelsInCache * channels, total - done);
    const auto* values = reinterpret_cast<const uint8_t*>(in) + done;
    for (size_t c = 0; c < channels; ++c) {
      const float* table = table_ + (first_channel + c) * Lookup::kEntries;
      const size_t first = channels == 1 ? look_up_fours(table, values, entries, count) : c;
      for (size_t i = first; i < count; i += channels) entries[i] = table[values[i]];
    }
    convert_(Scaling::identity(), reinterpret_cast<const std::byte*>(entries),
             out + done * size_of(output_.dtype), count, bypass_cache_);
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

void Writer::paste(const Paste& paste) const {
  const Rect area = paste.area;
  const auto* values = paste.attachment.as<float>();
  const int64_t channels = output_.channels;
  const bool has_dense_rows = (planar_ || channels == 1) && converts_quickly(output_.dtype);
  for (int c = 0; c < channels; ++c) {
    for (int64_t y = area.y; y < area.bottom(); ++y, values += area.width) {
      const int64_t pixel = y * output_.size.width + area.x;
      const int64_t first = planar_ ? c * output_.size.area() + pixel : pixel * channels + c;
      if (has_dense_rows) {
        store_floats(values, destination_ + first * size_of(output_.dtype), output_.dtype,
                     area.width);
      }
      for (int x = 0; !has_dense_rows && x < area.width; ++x) {
        store_element(destination_, output_.dtype, first + x * (planar_ ? 1 : channels), values[x]);
      }
    }
  }
}

}  // namespace stoker
