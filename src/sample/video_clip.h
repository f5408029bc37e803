#pragma once

#include "sample/deferred.h"
#include "video/selection.h"

namespace stoker {

// Throws unless video can be decoded with these options.
void check_video_options(const DecodeOptions& options, std::string_view owner);

// Frames of a video file, which are decoded by the thread that renders them.
class VideoClip final : public Deferred {
 public:
  // `selection` wants the frames already, and has read `bytes` for them.
  VideoClip(std::shared_ptr<video::Selection> selection, std::vector<int64_t> frames,
            int64_t bytes);

  int64_t frames() const override { return std::ssize(frames_); }
  size_t stored_bytes(int64_t /*frame*/) const override { return bytes_ / frames_.size() + 1; }
  Program open(const DecodeOptions& options) override;
  Plan plan(int64_t frame, const Program& program, const DecodeOptions& options,
            double reduction_margin) const override;
  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override;

  const video::VideoFile& file() const { return selection_->file(); }
  const video::VideoIndex& index() const { return selection_->index(); }

 private:
  std::shared_ptr<video::Selection> selection_;
  std::vector<int64_t> frames_;
  size_t bytes_;
  video::IndexFacts type_;  // as the program knows it, whatever a survey finds later
  uint8_t orientation_;
};

}  // namespace stoker
