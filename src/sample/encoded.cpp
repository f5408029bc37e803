#include "sample/encoded.h"

#include "base/fail.h"

namespace stoker {

Program open_encoded(std::vector<EncodedFrame>& frames, const DecodeOptions& options) {
  for (EncodedFrame& frame : frames) {
    frame.info = probe(frame.file.bytes(), options.max_pixels);
    const Size first = frames.front().info.size;
    if (frame.info.size != first) {
      fail(ErrorKind::decode, "frame {} is {}x{} pixels, but the first is {}x{}.",
           &frame - frames.data(), frame.info.size.width, frame.info.size.height, first.width,
           first.height);
    }
    const StoredPixels& own = frame.info.stored;
    const StoredPixels& wanted = frames.front().info.stored;
    if (options.color == Color::stored &&
        (own.channels != wanted.channels || options.dtype(own) != options.dtype(wanted))) {
      fail(ErrorKind::decode, "frame {} has {} channel(s) of {}, but the first has {} of {}.",
           &frame - frames.data(), own.channels, name_of(own.dtype), wanted.channels,
           name_of(wanted.dtype));
    }
  }
  const ImageInfo& info = frames.front().info;
  Program program(ImageType::of(info.size, channels_of(options.color, info.stored.channels),
                                options.dtype(info.stored)));
  if (options.exif) program.apply_orientation(info.orientation);
  return program;
}

Plan plan_file(const Program& program, const ImageInfo& file, const DecodeOptions& options,
               double reduction_margin) {
  Plan plan = plan_decoding(program, file, options.color, reduction_margin);
  plan.decode.bits = options.bits.value_or(0);
  if (options.background && file.format != Format::jpeg)
    plan.decode.background = options.background->rgb;
  return plan;
}

}  // namespace stoker
