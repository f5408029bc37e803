// Frames go through RGB and the engine's own resize. So whatever stoker can read, in any matrix,
// range, depth or rotation, comes out in the one form that every reader assumes.
#include "tools/video/reencoding.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "engine/cpu_image_stage.h"
#include "sample/video_clip.h"
#include "tools/video/whole_videos.h"
#include "video/decoder_pool.h"
#include "video/indexing.h"

namespace stoker {
namespace {

constexpr double kMicrosecond = 1e-6;

// The longer side is rounded to an even length, which decodes faster than an odd one.
Size with_shorter_side(Size size, int shorter) {
  const double scale = static_cast<double>(shorter) / std::min(size.width, size.height);
  const auto resized = [&](int side) {
    if (side == std::min(size.width, size.height)) return shorter;
    return std::max(shorter, 2 * static_cast<int>(std::lround(side * scale / 2)));
  };
  return {resized(size.width), resized(size.height)};
}

// BT.601 in the limited range, with factors of 16 fractional bits.
void write_planes(const ImageView& rgb, const video::Planes& planes) {
  const auto [width, height] = rgb.size;
  for (int y = 0; y < height; ++y) {
    const uint8_t* pixel = rgb.row<uint8_t>(y);
    uint8_t* luma = planes.views[0].row<uint8_t>(y);
    for (int x = 0; x < width; ++x, pixel += 3) {
      luma[x] = 16 + ((16829 * pixel[0] + 33039 * pixel[1] + 6416 * pixel[2] + (1 << 15)) >> 16);
    }
  }
  const int shift = planes.chroma_shift;
  const Size chroma = planes.views[1].size;
  for (int y = 0; y < chroma.height; ++y) {
    const uint8_t* upper = rgb.row<uint8_t>(y << shift);
    const uint8_t* lower = rgb.row<uint8_t>(std::min((y << shift) + shift, height - 1));
    uint8_t* u = planes.views[1].row<uint8_t>(y);
    uint8_t* v = planes.views[2].row<uint8_t>(y);
    for (int x = 0; x < chroma.width; ++x) {
      const int left = 3 * (x << shift);
      const int right = 3 * std::min((x << shift) + shift, width - 1);
      const auto sum = [&](int c) {
        return upper[left + c] + upper[right + c] + lower[left + c] + lower[right + c];
      };
      u[x] = 128 + ((-9714 * sum(0) - 19070 * sum(1) + 28784 * sum(2) + (1 << 17)) >> 18);
      v[x] = 128 + ((28784 * sum(0) - 24103 * sum(1) - 4681 * sum(2) + (1 << 17)) >> 18);
    }
  }
}

// Each frame's start, and then the end of the last.
struct Timeline {
  std::vector<int64_t> times;
  double tick;

  explicit Timeline(const video::VideoIndex& index)
      : times(mapped(
            index.frames,
            [&](const video::FrameEntry& frame) { return frame.time - index.frames[0].time; })),
        tick(index.stream.tick) {
    times.push_back(times.back() + std::max<int64_t>(index.last_duration, 1));
    if (std::ranges::adjacent_find(times) == times.end()) return;
    // MP4 has no two frames at one time, so the second comes a microsecond later.
    const double finer = std::ceil(tick / kMicrosecond);
    tick /= finer;
    for (size_t i = 1; i < times.size(); ++i) {
      times[i] = std::max(std::llround(static_cast<double>(times[i]) * finer), times[i - 1] + 1LL);
    }
  }

  bool is_that_of(const video::VideoIndex& index) const {
    if (index.length() + 1 != std::ssize(times) || !index.defect.empty()) return false;
    for (int64_t i = 0; i < index.length(); ++i) {
      const double seconds = static_cast<double>(times[i]) * tick;
      if (std::abs(index.seconds_at(i) - seconds) > kMicrosecond) return false;
    }
    return true;
  }
};

Tensor encode_frames(const SelectionPointer& selection, const DecodeOptions& options,
                     const Reencoding& settings) {
  Program program = VideoClip(selection, {0}, 0).open(options);
  if (settings.shorter_side) {
    program.resize(with_shorter_side(program.size(), *settings.shorter_side), Filter::bilinear,
                   true);
  }
  const Size size = program.size();
  const Tensor pixels = Tensor::allocate(DType::uint8, {size.height, size.width, 3});
  const FieldSpec spec = FieldSpec::of_files("clip", FieldKind::clip, options);
  CpuImageStage stage;
  LoaderStatistics unread;
  const auto draw = [&](int64_t frame, const video::Planes& planes) {
    const Field field{.deferred = std::make_shared<VideoClip>(selection, std::vector{frame}, 0),
                      .program = program};
    std::exception_ptr error;
    stage.add(field, spec, pixels.data, error);
    stage.run(unread);
    if (error) std::rethrow_exception(error);
    write_planes(ImageView::dense(pixels.data, size, 3, DType::uint8), planes);
  };
  const Timeline timeline(selection->index());
  const std::string mp4 =
      video::backend().encode({settings.encoder, size, settings.keyframe_interval,
                               settings.quantizer, timeline.tick, timeline.times, draw});
  Tensor bytes = Tensor::copy_of(DType::uint8, {std::ssize(mp4)}, mp4.data());
  if (!timeline.is_that_of(video::build_index(video::VideoFile(bytes), false))) {
    fail(ErrorKind::decode, "its frames' times do not fit an MP4 file, so it can only be copied.");
  }
  return bytes;
}

}  // namespace

void Reencoding::declare(Parameters& parameters) {
  parameters.optional("shorter_side", shorter_side, "To resize to.", between(1, 8192));
  parameters.required("keyframe_interval", keyframe_interval, "In frames.", at_least(1));
  parameters.required("quantizer", quantizer, "On H.264's scale.", between(1, 51));
  parameters.required("encoder", encoder, "FFmpeg's name for it.");
}

Tensor reencode(const video::VideoFile& file, DecodeOptions options, const Reencoding& settings) {
  options.color = Color::rgb;
  Tensor mp4;
  with_frames(file, std::make_shared<video::VideoIndex>(video::build_index(file, false)), {},
              [&](const SelectionPointer& all) { mp4 = encode_frames(all, options, settings); });
  video::release_own_decoders();
  return mp4;
}

}  // namespace stoker
