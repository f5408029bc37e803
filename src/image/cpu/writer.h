#pragma once

#include <array>
#include <vector>

#include "image/cpu/scratch.h"
#include "image/kernel/format.h"
#include "image/program/program.h"

namespace stoker {

// Writes rows to their place in a dense image, converting them and changing the layout on the way.
class Writer {
 public:
  // Whether the instruction is a Convert or a Lookup that a writer can do on the way.
  static bool can_do(const Instruction& instruction);

  // `conversion` may be null. With `is_last` the result is not read soon, and may bypass the cache.
  void start(const ImageType& input, const Instruction* conversion, Layout layout,
             std::byte* destination, bool is_last);
  void write(const ImageView& strip, int first_row);

  // Whether rows may come one at a time at no cost, even if they end inside a cache line.
  bool joins_rows() const { return joins_rows_; }

  // Must follow the last row, before another thread reads the image.
  void finish();

  // Paints a plain colour on what has been written.
  void fill(Rect area, const PerChannel& color) const;
  void paste(const Paste& paste) const;

 private:
  // This many pixels of floats fill whole cache lines.
  static constexpr size_t kPixelsInLines = 16;

  void write_whole_lines(const std::byte* in, size_t first_pixel, size_t pixels);
  void hold(const std::byte* in, size_t first_pixel, size_t pixels);
  void write_held();
  void write_run(const std::byte* in, size_t first_pixel, size_t pixels);
  void convert(size_t first_channel, size_t channels, const std::byte* in, std::byte* out,
               size_t pixels);
  void split(const std::byte* in, std::byte* out, size_t plane_bytes, size_t pixels) const;

  const FormatKernels* kernels_ = nullptr;
  ImageType input_;
  ImageType output_;
  bool planar_ = false;
  bool bypass_cache_ = false;
  std::byte* destination_ = nullptr;
  ConvertKernel convert_ = nullptr;
  std::vector<Scaling> scalings_;  // one, or one for each plane
  const float* table_ = nullptr;   // a Lookup's, whose results are then converted

  // The pixels of a cache line that the next row will complete.
  bool joins_rows_ = false;
  size_t first_aligned_ = 0;  // the first pixel that starts a cache line
  size_t first_held_ = 0;
  size_t held_count_ = 0;
  alignas(float) std::array<std::byte, kPixelsInLines * 3 * sizeof(float)> held_{};

  Scratch planes_;
  Scratch entries_;
};

}  // namespace stoker
