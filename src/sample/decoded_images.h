#pragma once

#include <vector>

#include "base/memory/buffer_pool.h"
#include "sample/deferred.h"

namespace stoker {

// Image files that have been decoded whole, in their stored orientation. They plan exactly as the
// files do, so the ops give the same pixels from either.
class DecodedImages final : public Deferred {
 public:
  struct Frame {
    ImageInfo info;
    Tensor pixels;  // (height, width, channels)
  };

  // Whether keeping a file's pixels gains time and changes no result. A JPEG is cropped and reduced
  // while it is decoded, which is as quick as reading its pixels.
  static bool suits(const ImageInfo& file) {
    return file.format != Format::jpeg && file.max_reduction == 1;
  }

  explicit DecodedImages(std::vector<Frame> frames) : frames_(std::move(frames)) {}

  // Decodes the files of `encoded`.
  DecodedImages(Deferred& encoded, const DecodeOptions& options, Decoder& decoder,
                BufferPool& buffers);

  std::span<const Frame> decoded() const { return frames_; }

  int64_t frames() const override { return std::ssize(frames_); }
  size_t stored_bytes(int64_t frame) const override {
    return frames_[frame].pixels.size_in_bytes();
  }
  Program open(const DecodeOptions& options) override;
  Plan plan(int64_t frame, const Program& program, const DecodeOptions& options,
            double reduction_margin) const override;
  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override;

 private:
  ImageType type() const;

  std::vector<Frame> frames_;
};

}  // namespace stoker
