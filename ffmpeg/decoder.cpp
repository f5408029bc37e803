#include <utility>

#include "common.h"

namespace stoker::video::ffmpeg {
namespace {

Owned<AVCodecContext> context_for(const Stream& stream) {
  const CodecParameters& parameters = stream.parameters;
  const AVCodec* codec = avcodec_find_decoder(static_cast<AVCodecID>(parameters.id));
  if (codec == nullptr) refuse("this FFmpeg has no decoder for its codec, " + stream.codec_name);
  Owned<AVCodecContext> context(allocated(avcodec_alloc_context3(codec)));
  context->codec_tag = parameters.fourcc;
  context->width = parameters.size.width;
  context->height = parameters.size.height;
  context->pix_fmt = static_cast<AVPixelFormat>(parameters.pixel_format);
  context->bits_per_coded_sample = parameters.bits_per_pixel;
  context->color_range = static_cast<AVColorRange>(parameters.color_range);
  context->colorspace = static_cast<AVColorSpace>(parameters.color_space);
  // H.264 would otherwise guess, and drop a frame each time that it had guessed too low.
  if (parameters.codec == Codec::h264) context->has_b_frames = parameters.reordering;
  if (const std::string& header = stream.codec_header; !header.empty()) {
    context->extradata =
        static_cast<uint8_t*>(allocated(av_mallocz(header.size() + AV_INPUT_BUFFER_PADDING_SIZE)));
    context->extradata_size = static_cast<int>(header.size());
    std::memcpy(context->extradata, header.data(), header.size());
  }
  return context;
}

Matrix matrix_of(const AVFrame& frame, const AVPixFmtDescriptor& format) {
  if ((format.flags & AV_PIX_FMT_FLAG_RGB) != 0) return Matrix::rgb;
  switch (frame.colorspace) {
    case AVCOL_SPC_BT709:
      return Matrix::bt709;
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
      return Matrix::bt2020;
    case AVCOL_SPC_FCC:
      return Matrix::fcc;
    case AVCOL_SPC_SMPTE240M:
      return Matrix::smpte240;
    case AVCOL_SPC_YCGCO:
    case AVCOL_SPC_SMPTE2085:
    case AVCOL_SPC_ICTCP:
      refuse(std::string("its colour matrix, ") + av_color_space_name(frame.colorspace) +
             ", is not supported");
    default:
      return Matrix::bt601;
  }
}

const AVPixFmtDescriptor& readable_format(const AVFrame& frame) {
  constexpr uint64_t kUnreadable = AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_PAL |
                                   AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_HWACCEL |
                                   AV_PIX_FMT_FLAG_BAYER | AV_PIX_FMT_FLAG_FLOAT;
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const int depth = format.comp[0].depth;
  bool is_readable = (format.flags & kUnreadable) == 0 && depth >= 8 && depth <= 16;
  for (const AVComponentDescriptor& component : std::span(format.comp, format.nb_components)) {
    is_readable &= component.depth == depth && component.shift == 0;
  }
  if (!is_readable) refuse(std::string("its pixel format, ") + format.name + ", is not supported");
  return format;
}

Picture picture_of(Owned<AVFrame> frame) {
  const AVPixFmtDescriptor& format = readable_format(*frame);
  const AVFrameSideData* turn = av_frame_get_side_data(frame.get(), AV_FRAME_DATA_DISPLAYMATRIX);
  Picture picture{.size = {frame->width, frame->height},
                  .depth = format.comp[0].depth,
                  .channels = format.nb_components >= 3 ? 3 : 1,
                  .matrix = matrix_of(*frame, format),
                  .orientation = orientation_of(turn != nullptr ? turn->data : nullptr),
                  .tag = frame->pts,
#ifdef AV_FRAME_FLAG_KEY
                  .is_key = (frame->flags & AV_FRAME_FLAG_KEY) != 0,
#else
                  .is_key = frame->key_frame != 0,
#endif
                  .is_damaged = frame->decode_error_flags != 0};
  picture.is_full_range = frame->color_range == AVCOL_RANGE_JPEG || picture.matrix == Matrix::rgb ||
                          std::string_view(format.name).starts_with("yuvj") ||
                          (picture.channels == 1 && frame->color_range != AVCOL_RANGE_MPEG);
  for (int i = 0; i < picture.channels; ++i) {
    const AVComponentDescriptor& own = format.comp[i];
    picture.components[i] = {frame->data[own.plane] + own.offset, frame->linesize[own.plane],
                             own.step, i > 0 ? format.log2_chroma_w : 0,
                             i > 0 ? format.log2_chroma_h : 0};
  }
  picture.owner = std::shared_ptr<AVFrame>(std::move(frame));
  return picture;
}

class CodecDecoder final : public Decoder {
 public:
  CodecDecoder(const Stream& stream, Outputs outputs)
      : context_(context_for(stream)), patches_up_(stream.parameters.codec != Codec::hevc) {
    context_->thread_count = 1;
    context_->max_pixels = kMostPixels;
    context_->flags |= AV_CODEC_FLAG_UNALIGNED;  // or a crop at the left would be rounded
    if (outputs == Outputs::all && stream.parameters.codec == Codec::h264) {
      context_->flags2 |= AV_CODEC_FLAG2_SHOW_ALL;
    }
    // HEVC marks no frame as damaged, and by default passes over a slice that it cannot decode.
    if (!patches_up_) context_->err_recognition |= AV_EF_EXPLODE | AV_EF_CRCCHECK;
    // Motion JPEG would likewise pass over the rest of a frame.
    if (context_->codec_id == AV_CODEC_ID_MJPEG) context_->err_recognition |= AV_EF_EXPLODE;
    std::string message;
    const LogCapture capture(message);
    if (const int status = avcodec_open2(context_.get(), nullptr, nullptr); status < 0) {
      refuse("no frame can be decoded, as its " + stream.codec_name + " header is refused (" +
             (message.empty() ? error_text(status) : message) + ")");
    }
  }

  ~CodecDecoder() override {
    const LogCapture capture(trouble_.message);
    context_.reset();
  }

  void send(std::string_view data, int64_t tag, std::string_view new_codec_header) override {
    av_packet_unref(packet_.get());
    if (av_new_packet(packet_.get(), static_cast<int>(data.size())) < 0) throw std::bad_alloc();
    std::memcpy(packet_->data, data.data(), data.size());
    packet_->pts = tag;
    if (!new_codec_header.empty()) {
      std::memcpy(allocated(av_packet_new_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA,
                                                    new_codec_header.size())),
                  new_codec_header.data(), new_codec_header.size());
    }
    const LogCapture capture(trouble_.message);
    note(avcodec_send_packet(context_.get(), packet_.get()));
  }

  void drain() override {
    const LogCapture capture(trouble_.message);
    note(avcodec_send_packet(context_.get(), nullptr));
  }

  std::optional<Picture> receive() override {
    constexpr int kMostFailures = 32;  // Frames may wait behind one that fails.
    const LogCapture capture(trouble_.message);
    if (!frame_) frame_.reset(allocated(av_frame_alloc()));
    for (int failures = 0; failures < kMostFailures; ++failures) {
      const int status = avcodec_receive_frame(context_.get(), frame_.get());
      if (status >= 0) return picture_of(std::move(frame_));
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) break;
      note(status);
    }
    return std::nullopt;
  }

  void reset() override {
    const LogCapture capture(trouble_.message);
    avcodec_flush_buffers(context_.get());
    trouble_ = {};
  }

  int reordering() const override { return context_->has_b_frames; }

  Trouble take_trouble() override {
    trouble_.is_failure |= !patches_up_ && !trouble_.message.empty();
    for (const char* start : {"Could not find ref", "Missing reference picture",
                              "reference picture missing", "co located POCs unavailable"}) {
      trouble_.lacks_reference |= trouble_.message.starts_with(start);
    }
    return std::exchange(trouble_, {});
  }

 private:
  void note(int status) {
    if (status >= 0) return;
    trouble_.is_failure = true;
    if (trouble_.message.empty()) trouble_.message = error_text(status);
  }

  Owned<AVCodecContext> context_;
  bool patches_up_;
  Owned<AVPacket> packet_{allocated(av_packet_alloc())};
  Owned<AVFrame> frame_;
  Trouble trouble_;
};

class HeaderParser final : public Parser {
 public:
  explicit HeaderParser(const Stream& stream)
      : context_(context_for(stream)), parser_(allocated(av_parser_init(context_->codec_id))) {
    parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
  }

  SliceFacts parse(std::string_view packet) override {
    padded_.assign(packet).append(AV_INPUT_BUFFER_PADDING_SIZE, '\0');
    std::string unread;
    const LogCapture capture(unread);
    uint8_t* frame = nullptr;
    int frame_size = 0;
    av_parser_parse2(parser_.get(), context_.get(), &frame, &frame_size,
                     reinterpret_cast<const uint8_t*>(padded_.data()),
                     static_cast<int>(packet.size()), 0, 0, 0);
    const bool is_field = parser_->picture_structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                          parser_->picture_structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD;
    return {parser_->output_picture_number, is_field,
            parser_->key_frame == 1 && parser_->pict_type == AV_PICTURE_TYPE_I};
  }

 private:
  Owned<AVCodecContext> context_;
  Owned<AVCodecParserContext> parser_;
  std::string padded_;
};

}  // namespace

std::unique_ptr<Parser> open_parser(const Stream& stream) {
  return std::make_unique<HeaderParser>(stream);
}

std::unique_ptr<Decoder> open_decoder(const Stream& stream, Outputs outputs) {
  return std::make_unique<CodecDecoder>(stream, outputs);
}

}  // namespace stoker::video::ffmpeg
