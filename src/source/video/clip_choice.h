// Which frames of a video make up each of its clips.
#pragma once

#include <optional>
#include <vector>

#include "base/params/parameters.h"
#include "base/random.h"
#include "base/text.h"
#include "video/index.h"

namespace stoker {

enum class VideoSampling : uint8_t { random, uniform, spread, segments, windows };
STOKER_NAMES(VideoSampling, "random", "uniform", "spread", "segments", "windows")

// The frames of a video between two times, which clips are taken from.
class Stretch {
 public:
  // Throws if there are none, or if the file is cut before `end`.
  Stretch(const video::VideoIndex& index, std::optional<double> start, std::optional<double> end);

  int64_t first() const { return first_; }
  int64_t length() const { return end_ - first_; }

  // These count frames and seconds from the stretch's first frame.
  double seconds_at(int64_t frame) const;
  bool lasts_beyond(double seconds) const { return seconds + slack_ < duration_; }
  int64_t shown_at(double seconds) const;

  double duration() const { return duration_; }

 private:
  int64_t frames_before(double seconds) const;

  const video::VideoIndex& index_;
  double slack_;
  int64_t first_ = 0;
  int64_t end_ = 0;
  double duration_ = 0;
};

struct ClipFrames {
  std::vector<int64_t> numbers;  // in the video
  int64_t real = 0;              // The rest repeat the last, since the video is too short.
};

struct ClipChoice {
  int frames = 0;
  int stride = 1;
  std::optional<double> fps;
  std::optional<double> seconds;
  VideoSampling sampling = VideoSampling::random;
  int clips = 1;
  std::optional<double> step;
  int64_t seed = 0;

  void declare(Parameters& parameters);
  void check(std::string_view owner) const;

  bool is_random() const {
    return sampling == VideoSampling::random || sampling == VideoSampling::segments;
  }

  int64_t windows_in(const Stretch& stretch) const;

  // `clip` counts the clips of this video.
  ClipFrames choose(const Stretch& stretch, int64_t clip, Rng rng) const;

 private:
  std::optional<double> period() const;
  int64_t last_start(const Stretch& stretch) const;
  double window_step() const;
  ClipFrames from_start(const Stretch& stretch, int64_t frame, double time) const;
};

}  // namespace stoker
