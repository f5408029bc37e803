#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/pixdesc.h>
}

#include <memory>
#include <new>
#include <string>

#include "stoker/error.h"
#include "video/backend.h"

namespace stoker::video::ffmpeg {

struct Release {
  void operator()(AVCodecContext* context) const { avcodec_free_context(&context); }
  void operator()(AVCodecParserContext* parser) const { av_parser_close(parser); }
  void operator()(AVFormatContext* context) const { avformat_close_input(&context); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVIOContext* context) const {
    av_freep(&context->buffer);
    avio_context_free(&context);
  }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
T* allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

[[noreturn]] inline void refuse(const std::string& cause) { throw Error(ErrorKind::decode, cause); }

// While it lives, what FFmpeg logs on this thread is not printed, and the first error is kept in
// `message`. Some damage shows in no other way. Other threads keep FFmpeg's default logging.
class LogCapture {
 public:
  explicit LogCapture(std::string& message);
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture();

 private:
  std::string* outer_;
};

std::string error_text(int code);

// The EXIF orientation nearest to a display matrix, which may be null.
uint8_t orientation_of(const uint8_t* display_matrix);

std::unique_ptr<Demuxer> open_demuxer(ByteSource& bytes, std::optional<int> stream,
                                      bool skips_data);
std::unique_ptr<Parser> open_parser(const Stream& stream);
std::unique_ptr<Decoder> open_decoder(const Stream& stream, Outputs outputs);
std::vector<std::string> usable_encoders();
std::string encode_mp4(const Encoding& encoding);

}  // namespace stoker::video::ffmpeg
