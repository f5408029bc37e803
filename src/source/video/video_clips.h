#pragma once

#include <atomic>

#include "record/columnar/page_cache.h"
#include "source/source.h"
#include "source/video/clip_choice.h"

namespace stoker {

struct ClipArguments {
  ClipChoice choice;
  Value start;  // Each of these two is a number of seconds, the name of a field, or null.
  Value end;
  std::optional<int> stream;
  DecodeOptions decode;

  void declare(Parameters& parameters);
};

// Samples that each hold a video file, in one field. Where the source gives a range with storage
// for it, only parts of the file are read.
struct VideoRows {
  std::shared_ptr<const Source> source;
  size_t field = 0;
  std::optional<std::vector<int64_t>> kept = {};  // the numbers of the samples, if not all are

  int64_t size() const { return kept ? std::ssize(*kept) : source->size(); }
  int64_t row_of(int64_t video) const { return kept ? (*kept)[video] : video; }
};

// Clips of those videos. The field becomes `clip` and comes first, and every clip has its row's
// other fields.
class VideoClips : public Source {
 public:
  VideoClips(VideoRows rows, ClipArguments arguments);

  // The same clips, from a source with the same rows.
  std::shared_ptr<const Source> over(std::shared_ptr<const Source> rows) const;

  int64_t size() const override;
  Access access() const override { return std::max(Access::local, rows_.source->access()); }
  bool calls_host() const override { return rows_.source->calls_host(); }
  bool calls_user_code() const override { return rows_.source->calls_user_code(); }
  bool is_random() const override { return choice_.is_random() || rows_.source->is_random(); }
  std::optional<ShardLayout> shard_layout() const override;
  int samples_read_together() const override { return choice_.clips; }
  std::unique_ptr<Reader> reader(const ReadContext& context) const override;
  std::string name(int64_t index) const override;
  std::string locate(int64_t index) const override;
  std::string command_line_name() const override;
  std::string cache_name() const override { return rows_.source->cache_name(); }
  uint64_t fingerprint() const override { return make_key(rows_.source->fingerprint(), size()); }
  uint64_t annotation_fingerprint() const override {
    return rows_.source->annotation_fingerprint();
  }
  std::optional<uint64_t> sample_version(int64_t index) const override;
  std::optional<Tensor> column(size_t field) const override;

  // The rest serves the tools too, which work on whole videos.
  struct OpenVideo {
    video::VideoFile file;
    video::IndexPointer index;
    Stretch stretch;
  };

  const VideoRows& rows() const { return rows_; }
  const ClipArguments& arguments() const { return arguments_; }
  int64_t video_at(int64_t index) const;

  // `row` has been read with at least these fields. Errors give a cause, and no name.
  std::vector<bool> fields_for_opening() const;
  OpenVideo open_video(const Sample& row) const;

 private:
  class ClipReader;

  VideoClips(const VideoClips& other, std::shared_ptr<const Source> rows);

  static constexpr size_t kClip = 0;
  // The fields that follow the row's own.
  enum Added : uint8_t { kVideo, kStart, kFrameNumbers, kTimestamps, kMask, kAddedFields };

  size_t added(Added field) const { return schema_.fields.size() - kAddedFields + field; }
  size_t own_field(size_t row_field) const;
  int64_t clips_of(int64_t video) const { return first_clip_of(video + 1) - first_clip_of(video); }
  int64_t first_clip_of(int64_t video) const;
  int64_t row_at(int64_t index) const { return rows_.row_of(video_at(index)); }

  void declare_fields();
  void count_windows();
  Tensor read_field(int64_t row, size_t field) const;
  video::VideoFile file_of(const Sample& row) const;
  std::optional<double> seconds_in(const Value& given, const Sample& row) const;

  VideoRows rows_;
  ClipArguments arguments_;
  const ClipChoice& choice_ = arguments_.choice;
  std::vector<int64_t> window_ends_;                // the number of the first clip after each video
  mutable PageCache shared_rows_{kPageCacheBytes};  // costly ones, until all their clips are read
  mutable BufferPool own_buffers_;
  mutable std::atomic<bool> has_warned_of_repeats_ = false;
};

}  // namespace stoker
