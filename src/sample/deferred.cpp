#include "sample/deferred.h"

#include "base/fail.h"

namespace stoker {

Program EncodedImages::open(const DecodeOptions& options) {
  for (ImageFile& frame : files_) {
    frame.info = probe(frame.bytes.bytes(), options.max_pixels);
    const Size first = files_.front().info.size;
    if (frame.info.size != first) {
      fail(ErrorKind::decode, "frame {} is {}x{} pixels, but the first is {}x{}.",
           &frame - files_.data(), frame.info.size.width, frame.info.size.height, first.width,
           first.height);
    }
    const StoredPixels& own = frame.info.stored;
    const StoredPixels& wanted = files_.front().info.stored;
    if (options.color == Color::stored &&
        (own.channels != wanted.channels || options.dtype(own) != options.dtype(wanted))) {
      fail(ErrorKind::decode, "frame {} has {} channel(s) of {}, but the first has {} of {}.",
           &frame - files_.data(), own.channels, name_of(own.dtype), wanted.channels,
           name_of(wanted.dtype));
    }
  }
  const ImageInfo& info = files_.front().info;
  Program program(ImageType::of(info.size, channels_of(options.color, info.stored.channels),
                                options.dtype(info.stored)));
  if (options.exif) program.apply_orientation(info.orientation);
  return program;
}

Plan EncodedImages::plan(int64_t frame, const Program& program, const DecodeOptions& options,
                         double reduction_margin) const {
  const ImageInfo& info = files_[frame].info;
  Plan plan = plan_decoding(program, info, options.color, reduction_margin);
  plan.decode.bits = options.bits.value_or(0);
  if (options.background && info.format != Format::jpeg)
    plan.decode.background = options.background->rgb;
  return plan;
}

void EncodedImages::decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
                           RowSink& sink) const {
  decoder.decode({files_[frame].bytes.bytes(), files_[frame].info, request, &sink});
}

}  // namespace stoker
