#include "tools/single_video.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "base/lists.h"
#include "engine/cpu_image_stage.h"
#include "sample/video_clip.h"
#include "source/scan.h"
#include "video/decoder_pool.h"

namespace stoker {
namespace {

// More than this is surely a mistake, and might exhaust the memory before it failed.
constexpr int64_t kMostDecodedBytes = int64_t{16} << 30;

// Storage names the file by itself.
auto naming_video(const std::string& name, const auto& work) try {
  return work();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::decode && error.kind() != ErrorKind::argument) throw;
  return naming_errors(name, []() -> decltype(work()) { throw; });
}

std::vector<int64_t> frames_in(const video::VideoIndex& index,
                               std::optional<std::vector<int64_t>> given) {
  const bool is_whole = index.defect.empty();
  if (!given && !is_whole) index.require(index.length());
  if (!given) return indices_between(0, index.length());
  for (int64_t& frame : *given) {
    if (!is_whole && frame < 0) index.require(index.length());
    if (is_whole && (frame < -index.length() || frame >= index.length())) {
      fail(ErrorKind::argument, "there is no frame {}; the video has {}.", frame, index.length());
    }
    if (frame < 0) frame += index.length();
  }
  return std::move(*given);
}

Tensor render_frames(const std::shared_ptr<video::Selection>& selection,
                     const std::vector<int64_t>& frames, const DecodeOptions& options) {
  std::vector<int64_t> rows = indices_between(0, std::ssize(frames));
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return frames[row]; });
  selection->want(mapped(rows, [&](int64_t row) { return frames[row]; }));
  const Program program = VideoClip(selection, {0}, 0).open(options);
  const ImageType& type = program.output();
  if (std::ssize(frames) * static_cast<int64_t>(type.bytes()) > kMostDecodedBytes) {
    fail(ErrorKind::argument,
         "{} frames of {}x{} pixels take more than {} GiB. Ask for fewer with frames=.",
         with_commas(std::ssize(frames)), type.size.width, type.size.height,
         kMostDecodedBytes >> 30);
  }
  selection->read_ahead(nullptr);
  Tensor pixels = Tensor::allocate(
      type.dtype, {std::ssize(frames), type.size.height, type.size.width, type.channels});
  const FieldSpec spec = FieldSpec::of_files("clip", FieldKind::clip, options);
  CpuImageStage stage;
  LoaderStatistics unread;
  std::exception_ptr error;
  for (size_t i = 0; i < rows.size() && !error; ++i) {
    const Field field{
        .deferred = std::make_shared<VideoClip>(selection, std::vector{frames[rows[i]]}, 0),
        .program = program};
    stage.add(field, spec, pixels.row(rows[i]).data, error);
    stage.run(unread);
  }
  video::release_own_decoders();
  if (error) std::rethrow_exception(error);
  return pixels;
}

}  // namespace

video::IndexPointer with_settled_index(
    const video::VideoFile& file, video::IndexPointer index,
    const std::function<void(const std::shared_ptr<video::Selection>&)>& work) {
  for (;;) {
    const auto selection = std::make_shared<video::Selection>(file, index);
    try {
      work(selection);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode || selection->shared_index() == index) throw;
    }
    if (selection->shared_index() == index) return index;
    index = selection->shared_index();
  }
}

Tensor decode_video(const video::VideoFile& file, const std::string& name,
                    std::optional<std::vector<int64_t>> frames, const DecodeOptions& options) {
  return naming_video(name, [&] {
    Tensor pixels;
    with_settled_index(file, video::index_of(file), [&](const auto& selection) {
      pixels = {};  // An earlier run's frames would double the memory.
      pixels = render_frames(selection, frames_in(selection->index(), frames), options);
    });
    return pixels;
  });
}

Dict describe_index(const video::VideoIndex& index) {
  constexpr uint8_t kFirstTransposing = 5;
  Size size = index.size;
  if (index.stream.orientation >= kFirstTransposing) std::swap(size.width, size.height);
  Tensor timestamps = Tensor::allocate(DType::float64, {index.length()});
  std::vector<int64_t> keys;
  for (int64_t frame = 0; frame < index.length(); ++frame) {
    timestamps.as<double>()[frame] = index.seconds_at(frame);
    if (index.packets[index.frames[frame].packet].is_key) keys.push_back(frame);
  }
  return {{"codec", index.stream.codec_name},
          {"width", size.width},
          {"height", size.height},
          {"bits", index.depth},
          {"seconds", index.duration()},
          {"timestamps", timestamps},
          {"keyframes", int64_column(std::ssize(keys), [&](int64_t i) { return keys[i]; })},
          {"surveyed", index.is_surveyed},
          {"defect", index.defect.empty() ? Value() : Value(index.defect)}};
}

Dict describe_video(const video::VideoFile& file, const std::string& name) {
  return describe_index(*naming_video(name, [&] { return video::index_of(file); }));
}

}  // namespace stoker
