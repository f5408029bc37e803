#include "source/video/clip_choice.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace stoker {
namespace {

// The first of 0 to `count` for which `holds` is false, given that it is true up to there.
int64_t count_while(int64_t count, const auto& holds) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = low + (count - low) / 2;
    if (holds(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace

// Matroska rounds times to milliseconds, so a frame counts as shown that much early.
Stretch::Stretch(const video::VideoIndex& index, std::optional<double> start,
                 std::optional<double> end)
    : index_(index),
      slack_(std::min(0.00101, index.duration() / static_cast<double>(4 * index.length()))) {
  first_ = start ? frames_before(*start - slack_) : 0;
  end_ = end ? frames_before(*end - slack_) : index.length();
  if (end_ == index.length() && !index.defect.empty()) index.require(end_);
  if (first_ >= end_) {
    fail(ErrorKind::decode, "it has no frame from {:g} to {:g} seconds; it lasts {:g}.",
         start.value_or(0), end.value_or(index.duration()), index.duration());
  }
  duration_ = (end_ < index.length() ? index.seconds_at(end_) : index.duration()) -
              index.seconds_at(first_);
}

int64_t Stretch::frames_before(double seconds) const {
  return count_while(index_.length(),
                     [&](int64_t frame) { return index_.seconds_at(frame) < seconds; });
}

double Stretch::seconds_at(int64_t frame) const {
  return index_.seconds_at(first_ + frame) - index_.seconds_at(first_);
}

int64_t Stretch::shown_at(double seconds) const {
  return count_while(length(), [&](int64_t i) { return seconds_at(i) <= seconds + slack_; }) - 1;
}

void ClipChoice::declare(Parameters& parameters) {
  parameters.required("frames", frames, "Frames a clip.", between(1, 1 << 16));
  parameters.optional("stride", stride, "From one frame of a clip to the next.", at_least(1));
  parameters.optional("fps", fps, "Frames that a clip takes from each second.", between(1e-6, 1e6));
  parameters.optional("seconds", seconds, "The time that a clip covers.", between(1e-6, 1e9));
  parameters.optional("sampling", sampling, "Which clips a video gives.");
  parameters.optional("clips", clips, "Clips of each video.", between(1, 1024));
  parameters.optional("step", step, "From one window's start to the next.", between(1e-3, 1e9));
  parameters.optional("seed", seed, "Of the random choices.");
}

void ClipChoice::check(std::string_view owner) const {
  const int spacings = (stride != 1 ? 1 : 0) + (fps ? 1 : 0) + (seconds ? 1 : 0);
  if (spacings > 1) {
    fail(ErrorKind::argument,
         "{}: stride=, fps= and seconds= each say how far apart the frames are. Give only one.",
         owner);
  }
  if (spacings > 0 && (sampling == VideoSampling::spread || sampling == VideoSampling::segments)) {
    fail(ErrorKind::argument,
         "{}: sampling='{}' takes its frames from the whole video, so it has no use for stride=, "
         "fps= or seconds=.",
         owner, name_of(sampling));
  }
  if (sampling == VideoSampling::windows ? clips != 1 : step.has_value()) {
    fail(ErrorKind::argument,
         "{}: step= is for sampling='windows', and clips= is for the other samplings.", owner);
  }
  if (step && !period() && *step != std::floor(*step)) {
    fail(ErrorKind::argument, "{}: step counts frames unless fps= or seconds= is given; got {}.",
         owner, *step);
  }
}

// The seconds from one frame of a clip to the next, if frames are chosen by time.
std::optional<double> ClipChoice::period() const {
  if (fps) return 1 / *fps;
  return seconds ? std::optional(*seconds / frames) : std::nullopt;
}

double ClipChoice::window_step() const { return step.value_or(frames * period().value_or(stride)); }

int64_t ClipChoice::last_start(const Stretch& stretch) const {
  const std::optional<double> apart = period();
  if (!apart) return std::max<int64_t>(stretch.length() - 1 - int64_t{frames - 1} * stride, 0);
  const int64_t fitting = count_while(stretch.length(), [&](int64_t frame) {
    return stretch.lasts_beyond(stretch.seconds_at(frame) + (frames - 1) * *apart);
  });
  return std::max<int64_t>(fitting - 1, 0);
}

int64_t ClipChoice::windows_in(const Stretch& stretch) const {
  const std::optional<double> apart = period();
  if (!apart) return last_start(stretch) / static_cast<int64_t>(window_step()) + 1;
  const int64_t fitting = count_while(video::kMostPackets, [&](int64_t window) {
    return stretch.lasts_beyond(static_cast<double>(window) * window_step() +
                                (frames - 1) * *apart);
  });
  return std::max<int64_t>(fitting, 1);
}

ClipFrames ClipChoice::from_start(const Stretch& stretch, int64_t frame, double time) const {
  const std::optional<double> apart = period();
  ClipFrames clip;
  for (int64_t i = 0; i < frames; ++i) {
    const double own_time = time + static_cast<double>(i) * apart.value_or(0);
    const int64_t own = apart ? stretch.shown_at(own_time) : frame + i * stride;
    clip.numbers.push_back(stretch.first() + std::min(own, stretch.length() - 1));
    if (i == 0 || (apart ? stretch.lasts_beyond(own_time) : own < stretch.length())) ++clip.real;
  }
  return clip;
}

ClipFrames ClipChoice::choose(const Stretch& stretch, int64_t clip, Rng rng) const {
  const int64_t length = stretch.length();
  if (sampling == VideoSampling::windows) {
    const double start = static_cast<double>(clip) * window_step();
    return from_start(stretch, static_cast<int64_t>(start), start);
  }
  if (sampling == VideoSampling::random || sampling == VideoSampling::uniform) {
    const int64_t last = last_start(stretch);
    // Each random clip starts in its own share of the range, so that one pass decodes them all.
    const int64_t start = sampling == VideoSampling::random
                              ? (clip * (last + 1) + rng.below(last + 1)) / clips
                          : clips == 1 ? last / 2
                                       : last * clip / (clips - 1);
    return from_start(stretch, start, stretch.seconds_at(start));
  }
  if (length < frames) return from_start(stretch, 0, 0);
  ClipFrames chosen{.real = frames};
  for (int64_t i = 0; i < frames; ++i) {
    const int64_t segment = i * length / frames;
    chosen.numbers.push_back(
        stretch.first() +
        (sampling == VideoSampling::segments
             ? segment + rng.below((i + 1) * length / frames - segment)
             : (2 * (i * clips + clip) + 1) * length / (int64_t{2} * frames * clips)));
  }
  return chosen;
}

}  // namespace stoker
