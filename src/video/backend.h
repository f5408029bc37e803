// What the engine asks of FFmpeg. The module in ffmpeg/ implements it, and loads at run time.
// It is given bytes and never a name, so it cannot open a file or an address.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "video/picture.h"

namespace stoker::video {

inline constexpr int64_t kMostPixels = int64_t{8192} * 8192;
inline constexpr int64_t kNoTime = std::numeric_limits<int64_t>::min();

// The codecs whose packets the engine understands.
enum class Codec : uint8_t { h264, hevc, vp9, av1, intra_only, other };

// What a decoder is opened with. The plain integers are FFmpeg's own.
struct CodecParameters {
  Codec codec = Codec::other;
  int id = 0;
  uint32_t fourcc = 0;
  Size size;
  int pixel_format = -1;
  int bits_per_pixel = 0;
  int color_range = 0;
  int color_space = 0;
  int reordering = 0;  // the most frames that are decoded before one that they are shown after

  bool operator==(const CodecParameters&) const = default;
};

struct Stream {
  CodecParameters parameters;
  std::string codec_name;
  std::string codec_header;
  double tick = 0;          // The unit of its times, in seconds.
  uint8_t orientation = 1;  // as EXIF numbers it
};

struct Packet {
  std::string_view data;  // empty if it was left unread
  int64_t position = 0;   // in the file, at or a little before the data
  int64_t size = 0;
  int64_t time = kNoTime;  // when it is shown or, if the container does not say, decoded
  int64_t duration = 0;
  bool is_key = false;
  bool is_hidden = false;             // An edit list leaves its frame out.
  std::string_view new_codec_header;  // replaces the stream's from here on
};

class ByteSource {
 public:
  virtual int64_t size() const = 0;

  // Fills a start of `bytes`, which all lie in the file, and returns that start's length.
  virtual size_t read(int64_t offset, std::span<char> bytes) = 0;

 protected:
  ~ByteSource() = default;
};

class Demuxer {
 public:
  virtual ~Demuxer() = default;

  virtual const Stream& stream() const = 0;

  // The packets in decoding order, each valid until the next call. They end where one is missing.
  virtual std::optional<Packet> next() = 0;

  // Why they ended early, or nothing.
  virtual const std::string& defect() const = 0;
};

// What the headers of an H.264 or HEVC packet say.
struct SliceFacts {
  int order = 0;  // The picture order count, which starts again at each IDR picture.
  bool is_field = false;
  bool is_intra_key = false;
};

class Parser {
 public:
  virtual ~Parser() = default;
  virtual SliceFacts parse(std::string_view packet) = 0;
};

struct Trouble {
  std::string message;           // empty if there was none
  bool is_failure = false;       // Otherwise it is a complaint, which may be harmless.
  bool lacks_reference = false;  // A frame that the packet is predicted from was not there.
};

// After a start that is no IDR picture, H.264 withholds frames until it is sure of them. A drain
// that comes soon then loses good frames too, so a caller that checks them itself asks for all.
enum class Outputs : uint8_t { as_ffmpeg, all };

// Decodes on the calling thread alone.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // receive() must have returned nothing since the last call.
  virtual void send(std::string_view packet, int64_t tag, std::string_view new_codec_header) = 0;

  // Makes receive() give the frames that are held back for reordering. Only reset() may follow.
  virtual void drain() = 0;
  virtual std::optional<Picture> receive() = 0;
  virtual void reset() = 0;

  // As CodecParameters::reordering, by what the stream has declared so far.
  virtual int reordering() const = 0;

  // What went wrong since the last call.
  virtual Trouble take_trouble() = 0;
};

// A frame to encode: 8-bit Y, U and V of BT.601, in the limited range.
struct Planes {
  std::array<ImageView, 3> views;
  int chroma_shift = 1;  // A sample of U or V covers 2^shift pixels in each direction.
};

struct Encoding {
  std::string encoder;  // FFmpeg's name for one of Backend::encoders()
  Size size;
  int keyframe_interval = 1;
  double quantizer = 0;            // on H.264's scale, where 6 more doubles the step
  double tick = 0;                 // as in Stream
  std::span<const int64_t> times;  // rising: each frame's start, and then the end of the last
  std::function<void(int64_t frame, const Planes&)> draw;
};

class Backend {
 public:
  // Differs between releases of FFmpeg.
  virtual uint64_t version() const = 0;

  // `stream` counts the file's video streams; by default it is the one that ffmpeg would choose.
  // With `skips_data`, packets stay unread where a table says where they are, as MP4's does.
  virtual std::unique_ptr<Demuxer> demuxer(ByteSource& bytes, std::optional<int> stream,
                                           bool skips_data) const = 0;
  virtual std::unique_ptr<Parser> parser(const Stream& stream) const = 0;
  virtual std::unique_ptr<Decoder> decoder(const Stream& stream, Outputs outputs) const = 0;

  // Those that encode() can use in this FFmpeg, with the best first.
  virtual std::vector<std::string> encoders() const = 0;

  // Returns an MP4 file.
  virtual std::string encode(const Encoding& encoding) const = 0;

 protected:
  ~Backend() = default;
};

// Loads the module. If that fails, the error says what to install.
const Backend& backend();

}  // namespace stoker::video
