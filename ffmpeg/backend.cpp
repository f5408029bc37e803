// The module's entry point.
#include "common.h"

namespace stoker::video::ffmpeg {
namespace {

class Libraries final : public Backend {
 public:
  uint64_t version() const override {
    return uint64_t{avcodec_version()} << 32 | avformat_version();
  }

  std::unique_ptr<Demuxer> demuxer(ByteSource& bytes, std::optional<int> stream,
                                   bool skips_data) const override {
    return open_demuxer(bytes, stream, skips_data);
  }

  std::unique_ptr<Parser> parser(const Stream& stream) const override {
    return open_parser(stream);
  }

  std::unique_ptr<Decoder> decoder(const Stream& stream, Outputs outputs) const override {
    return open_decoder(stream, outputs);
  }

  std::vector<std::string> encoders() const override { return usable_encoders(); }
  std::string encode(const Encoding& encoding) const override { return encode_mp4(encoding); }
};

}  // namespace
}  // namespace stoker::video::ffmpeg

extern "C" __attribute__((visibility("default"))) const stoker::video::Backend*
stoker_ffmpeg_open() {
  static const stoker::video::ffmpeg::Libraries libraries;
  return &libraries;
}
