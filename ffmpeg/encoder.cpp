// Writes MP4 files in memory, with settings that make a clip quick to decode.
#include <algorithm>
#include <cmath>

#include "common.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace stoker::video::ffmpeg {
namespace {

constexpr int kWriteBufferBytes = 64 << 10;

// The encoder sees frame numbers at this rate, so that the quality does not depend on the real one.
constexpr int kNominalRate = 25;

#if LIBAVFORMAT_VERSION_MAJOR >= 61
using WrittenBytes = const uint8_t*;
#else
using WrittenBytes = uint8_t*;
#endif

// A clip needs the frames that others are predicted from, but of the rest only its own. So all that
// lie between two key frames are B-frames that nothing refers to, which takes open groups. CABAC,
// deblocking and weighted prediction would each save some bytes, and cost decoding time. The
// quantizer is constant, because x264's rate control starves groups that have no P-frame.
void configure_x264(AVCodecContext& context, const Encoding& encoding) {
  constexpr int kMostBFrames = 15;
  const int interval = encoding.keyframe_interval;
  const std::string settings =
      "cabac=0:no-deblock=1:weightp=0:weightb=0:ref=1:b-adapt=0:b-pyramid=none:scenecut=0:"
      "open-gop=1:ipratio=1.6:pbratio=1.1:keyint=" +
      std::to_string(interval) +
      ":bframes=" + std::to_string(std::min(interval - 1, kMostBFrames)) +
      ":qp=" + std::to_string(std::lround(encoding.quantizer));
  av_opt_set(context.priv_data, "preset", "veryfast", 0);
  av_opt_set(context.priv_data, "x264-params", settings.c_str(), 0);
  // H.264 has no odd sizes where two pixels share their colour.
  if (context.width % 2 + context.height % 2 > 0) context.pix_fmt = AV_PIX_FMT_YUV444P;
}

void configure_mpeg4(AVCodecContext& context, const Encoding& encoding) {
  const double step = std::clamp(std::exp2((encoding.quantizer - 15) / 6), 1.0, 31.0);
  context.flags |= AV_CODEC_FLAG_QSCALE;
  context.global_quality = static_cast<int>(std::lround(step * FF_QP2LAMBDA));
  context.qmin = 1;
  context.max_b_frames = 0;
}

class Mp4Writer {
 public:
  explicit Mp4Writer(const Encoding& encoding) : encoding_(encoding) {}

  std::string run() && {
    const LogCapture capture(message_);
    open_encoder();
    open_muxer();
    const int64_t length = std::ssize(encoding_.times) - 1;
    for (int64_t number = 0; number < length; ++number) {
      draw(number);
      // The file ends where its last packet does, so that must hold the last frame.
      const bool is_near_end = number + 2 >= length;
      frame_->pict_type = is_near_end ? AV_PICTURE_TYPE_P : AV_PICTURE_TYPE_NONE;
      if (number % encoding_.keyframe_interval == 0) frame_->pict_type = AV_PICTURE_TYPE_I;
      send(frame_.get());
    }
    send(nullptr);
    require(av_write_trailer(muxer_.get()));
    return std::move(file_);
  }

 private:
  struct FreeMuxer {
    void operator()(AVFormatContext* muxer) const { avformat_free_context(muxer); }
  };

  void open_encoder() {
    const AVCodec* codec = avcodec_find_encoder_by_name(encoding_.encoder.c_str());
    if (codec == nullptr) require(AVERROR_ENCODER_NOT_FOUND);
    context_.reset(allocated(avcodec_alloc_context3(codec)));
    context_->width = encoding_.size.width;
    context_->height = encoding_.size.height;
    context_->pix_fmt = AV_PIX_FMT_YUV420P;
    context_->colorspace = AVCOL_SPC_SMPTE170M;
    context_->color_range = AVCOL_RANGE_MPEG;
    context_->chroma_sample_location = AVCHROMA_LOC_CENTER;
    context_->time_base = {1, kNominalRate};
    context_->framerate = {kNominalRate, 1};
    context_->gop_size = encoding_.keyframe_interval;
    context_->thread_count = 1;
    context_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    (codec->id == AV_CODEC_ID_H264 ? configure_x264 : configure_mpeg4)(*context_, encoding_);
    require(avcodec_open2(context_.get(), codec, nullptr));
    frame_->width = context_->width;
    frame_->height = context_->height;
    frame_->format = context_->pix_fmt;
    frame_->quality = context_->global_quality;
    require(av_frame_get_buffer(frame_.get(), 0));
  }

  void open_muxer() {
    auto* buffer = static_cast<uint8_t*>(allocated(av_malloc(kWriteBufferBytes)));
    io_.reset(
        allocated(avio_alloc_context(buffer, kWriteBufferBytes, 1, this, nullptr, &write, &seek)));
    AVFormatContext* muxer = nullptr;
    require(avformat_alloc_output_context2(&muxer, nullptr, "mp4", nullptr));
    muxer_.reset(muxer);
    muxer->pb = io_.get();
    muxer->flags |= AVFMT_FLAG_BITEXACT;
    stream_ = allocated(avformat_new_stream(muxer, nullptr));
    require(avcodec_parameters_from_context(stream_->codecpar, context_.get()));
    stream_->time_base = tick_;
    require(avformat_write_header(muxer, nullptr));
  }

  void draw(int64_t number) {
    require(av_frame_make_writable(frame_.get()));
    Planes planes{.chroma_shift = context_->pix_fmt == AV_PIX_FMT_YUV420P ? 1 : 0};
    for (int i = 0; i < 3; ++i) {
      const int shift = i > 0 ? planes.chroma_shift : 0;
      const Size size{(frame_->width + shift) >> shift, (frame_->height + shift) >> shift};
      planes.views[i] = {reinterpret_cast<std::byte*>(frame_->data[i]), size, 1, DType::uint8,
                         frame_->linesize[i]};
    }
    encoding_.draw(number, planes);
    frame_->pts = number;
  }

  void send(const AVFrame* frame) {
    require(avcodec_send_frame(context_.get(), frame));
    for (int status = 0;
         (status = avcodec_receive_packet(context_.get(), packet_.get())) != AVERROR(EAGAIN) &&
         status != AVERROR_EOF;) {
      require(status);
      packet_->duration = time_of(packet_->pts + 1) - time_of(packet_->pts);
      packet_->pts = time_of(packet_->pts);
      packet_->dts = time_of(packet_->dts);
      require(av_write_frame(muxer_.get(), packet_.get()));
    }
  }

  // Decoding starts ahead of frame 0, where the numbers are negative.
  int64_t time_of(int64_t number) const {
    const std::span<const int64_t> times = encoding_.times;
    const int64_t ticks = number < 0 ? number * (times[1] - times[0]) : times[number] - times[0];
    return av_rescale_q(ticks, tick_, stream_->time_base);
  }

  void require(int status) const {
    if (status >= 0) return;
    refuse("it cannot be encoded with " + encoding_.encoder + " (" +
           (message_.empty() ? error_text(status) : message_) + ")");
  }

  static int write(void* opaque, WrittenBytes bytes, int size) noexcept try {
    auto& self = *static_cast<Mp4Writer*>(opaque);
    self.file_.resize(std::max(self.file_.size(), self.position_ + size));
    std::memcpy(self.file_.data() + self.position_, bytes, size);
    self.position_ += size;
    return size;
  } catch (const std::exception&) {
    return AVERROR(ENOMEM);
  }

  static int64_t seek(void* opaque, int64_t offset, int whence) noexcept {
    if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
    static_cast<Mp4Writer*>(opaque)->position_ = offset;
    return offset;
  }

  const Encoding& encoding_;
  const AVRational tick_ = av_d2q(encoding_.tick, INT_MAX);
  std::string message_;
  std::string file_;
  size_t position_ = 0;
  Owned<AVCodecContext> context_;
  Owned<AVFrame> frame_{allocated(av_frame_alloc())};
  Owned<AVPacket> packet_{allocated(av_packet_alloc())};
  Owned<AVIOContext> io_;
  std::unique_ptr<AVFormatContext, FreeMuxer> muxer_;
  AVStream* stream_ = nullptr;
};

}  // namespace

std::vector<std::string> usable_encoders() {
  std::vector<std::string> names;
  if (av_guess_format("mp4", nullptr, nullptr) == nullptr) return names;
  for (const char* name : {"libx264", "mpeg4"}) {
    if (avcodec_find_encoder_by_name(name) != nullptr) names.emplace_back(name);
  }
  return names;
}

std::string encode_mp4(const Encoding& encoding) {
  // The encoder also logs as it closes.
  std::string unread;
  const LogCapture capture(unread);
  return Mp4Writer(encoding).run();
}

}  // namespace stoker::video::ffmpeg
