#include "sample/video_clip.h"

#include "base/fail.h"
#include "image/cpu/renderer.h"
#include "video/color.h"
#include "video/decoder_pool.h"

namespace stoker {
namespace {

// Recordings of calls and of screens change their size midway. `request` refers to `size`.
void convert_resized(const video::Picture& picture, Size size, const DecodeRequest& request,
                     RowSink& sink) {
  const int channels = channels_of(request.color, picture.channels);
  Program program(ImageType::of(picture.size, channels, request.dtype));
  program.resize(size, Filter::bilinear, true);
  program.crop(request.crop);
  const Plan plan = plan_decoding(program, {}, request.color, 0);
  const ImageType& type = program.output();
  const Tensor pixels = Tensor::allocate(DType::uint8, {static_cast<int64_t>(type.bytes())});
  Renderer renderer;
  renderer.start(plan.program, pixels.data);
  video::convert(picture, plan.decode, renderer);
  sink.accept(type.view(pixels.data), 0);
}

}  // namespace

void check_video_options(const DecodeOptions& options, std::string_view owner) {
  options.check(owner);
  if (options.color == Color::rgba || options.color == Color::index) {
    fail(ErrorKind::argument, "{}: a video's color is 'rgb', 'gray' or 'stored'; got '{}'.", owner,
         name_of(options.color));
  }
  if (options.bits || options.background) {
    fail(ErrorKind::argument, "{}: bits= and background= are for images, and not for video.",
         owner);
  }
}

VideoClip::VideoClip(std::shared_ptr<video::Selection> selection, std::vector<int64_t> frames,
                     int64_t bytes)
    : selection_(std::move(selection)),
      frames_(std::move(frames)),
      bytes_(bytes),
      type_(index()),
      orientation_(index().stream.orientation) {}

Program VideoClip::open(const DecodeOptions& options) {
  if (type_.size.area() > options.max_pixels) {
    fail(ErrorKind::decode, "its frames have {}x{} pixels, which is more than max_pixels={}.",
         type_.size.width, type_.size.height, options.max_pixels);
  }
  const StoredPixels stored{type_.channels, type_.depth > 8 ? DType::uint16 : DType::uint8};
  Program program(ImageType::of(type_.size, channels_of(options.color, stored.channels),
                                options.dtype(stored)));
  if (options.exif) program.apply_orientation(orientation_);
  return program;
}

Plan VideoClip::plan(int64_t /*frame*/, const Program& program, const DecodeOptions& options,
                     double /*reduction_margin*/) const {
  return plan_decoding(program, {}, options.color, 0);
}

void VideoClip::decode(int64_t frame, const DecodeRequest& request, Decoder& /*decoder*/,
                       RowSink& sink) const {
  const video::Picture picture = video::decode_frame(*selection_, frames_[frame]);
  if (request.color == Color::stored && picture.size != type_.size) {
    fail(ErrorKind::decode,
         "frame {} is {}x{} pixels, but the first is {}x{}, and color='stored' does not resize.",
         frames_[frame], picture.size.width, picture.size.height, type_.size.width,
         type_.size.height);
  }
  if (request.color == Color::stored &&
      (picture.depth != type_.depth || picture.channels != type_.channels)) {
    fail(ErrorKind::decode, "frame {} has another pixel format than the first.", frames_[frame]);
  }
  if (picture.size != type_.size) return convert_resized(picture, type_.size, request, sink);
  video::convert(picture, request, sink);
}

}  // namespace stoker
