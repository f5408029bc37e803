#include "sample/decoded_images.h"

namespace stoker {

DecodedImages::DecodedImages(Deferred& encoded, const DecodeOptions& options, Decoder& decoder,
                             BufferPool& buffers) {
  const ImageType type = encoded.open(options).input();
  for (int64_t i = 0; i < encoded.frames(); ++i) {
    const Tensor pixels =
        buffers.lease(type.dtype, {type.size.height, type.size.width, type.channels});
    CopyingSink sink(type.view(pixels.data));
    encoded.decode(i, encoded.plan(i, Program(type), options, 0).decode, decoder, sink);
    frames_.push_back({encoded.files()[i].info, pixels});
  }
}

ImageType DecodedImages::type() const {
  const Frame& first = frames_.front();
  return ImageType::of(first.info.size, static_cast<int>(first.pixels.shape[2]),
                       first.pixels.dtype);
}

Program DecodedImages::open(const DecodeOptions& options) {
  Program program(type());
  if (options.exif) program.apply_orientation(frames_.front().info.orientation);
  return program;
}

Plan DecodedImages::plan(int64_t frame, const Program& program, const DecodeOptions& options,
                         double reduction_margin) const {
  return plan_decoding(program, frames_[frame].info, options.color, reduction_margin);
}

void DecodedImages::decode(int64_t frame, const DecodeRequest& request, Decoder& /*decoder*/,
                           RowSink& sink) const {
  sink.accept(type().view(frames_[frame].pixels.data).crop(request.crop), 0);
}

}  // namespace stoker
