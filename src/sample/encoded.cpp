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
  }
  const ImageInfo& info = frames.front().info;
  Program program(ImageType::of(info.size, channels_of(options.color), options.dtype()));
  if (options.exif) program.apply_orientation(info.orientation);
  return program;
}

}  // namespace stoker
