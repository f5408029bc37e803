// The videos behind a source of clips, for the commands that work on whole files.
#pragma once

#include "source/video/video_clips.h"
#include "video/selection.h"

namespace stoker {

// One sample for each video, with its row's fields. The video's field holds the file's bytes.
// The pipeline step "whole_videos" puts this in the place of the clips.
class WholeVideos final : public Source {
 public:
  // `schema` is that of the clips, with what the pipeline's steps have added to it.
  WholeVideos(std::shared_ptr<const VideoClips> clips, const Schema& schema);

  const VideoClips& clips() const { return *clips_; }
  const Source& rows() const { return *clips_->rows().source; }
  size_t video_field() const { return clips_->rows().field; }
  int64_t row_of(int64_t video) const { return clips_->rows().row_of(video); }

  int64_t size() const override { return clips_->rows().size(); }
  Access access() const override { return clips_->access(); }
  bool calls_host() const override { return clips_->calls_host(); }
  bool calls_user_code() const override { return clips_->calls_user_code(); }
  std::unique_ptr<Reader> reader(const ReadContext& context) const override;
  std::string name(int64_t index) const override { return rows().name(row_of(index)); }
  std::string locate(int64_t index) const override { return rows().locate(row_of(index)); }
  uint64_t fingerprint() const override { return make_key(rows().fingerprint(), size()); }

  // Runs `work`, and names the video in its errors. Storage names the file by itself.
  auto naming(int64_t video, const auto& work) const try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::decode) throw;
    return naming_errors(locate(video), []() -> decltype(work()) { throw; });
  }

 private:
  class FileReader;

  std::shared_ptr<const VideoClips> clips_;
};

using SelectionPointer = std::shared_ptr<video::Selection>;

// Frames from `first` up to `end`, or else to the end of the video.
struct FrameRange {
  int64_t first = 0;
  std::optional<int64_t> end = {};

  std::vector<int64_t> in(const video::VideoIndex& index) const;
};

// Calls `work` with a selection of those frames, and throws for one that is missing or damaged. If
// decoding them shows that the index was wrong, `work` is called again with the right one.
void with_frames(const video::VideoFile& file, video::IndexPointer index, FrameRange range,
                 const std::function<void(const SelectionPointer&)>& work);

}  // namespace stoker
