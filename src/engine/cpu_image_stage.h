#pragma once

#include <deque>
#include <exception>
#include <vector>

#include "engine/statistics.h"
#include "image/codec/codec.h"
#include "image/cpu/renderer.h"
#include "sample/sample.h"

namespace stoker {

// Decodes images and runs their programs, strip by strip. Each worker has one.
class CpuImageStage {
 public:
  explicit CpuImageStage(SeekIndexStore* seek_indexes = nullptr);
  ~CpuImageStage();

  // `field` has a program; `destination` has room for its rendered_shape(). If the image fails,
  // `error` is set. All of them must live until run() returns.
  void add(const Field& field, const FieldSpec& spec, std::byte* destination,
           std::exception_ptr& error);

  // Consecutive images that share a file, as views do, decode it once.
  void run(LoaderStatistics& statistics);

 private:
  struct Frame;
  class Fanout;

  void render_file(std::span<Frame> frames);
  void render_wide_file(std::span<const Frame> frames);
  void render_pixels(const Frame& frame, const ImageView& pixels);

  Decoder decoder_;
  std::vector<Frame> frames_;
  std::deque<Renderer> renderers_;  // one for each view of a file
  int64_t render_nanoseconds_ = 0;
};

}  // namespace stoker
