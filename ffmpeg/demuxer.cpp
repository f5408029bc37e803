// Lists a file's packets, as the container states them: FFmpeg's parsers and guesses are off.
#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "common.h"

namespace stoker::video::ffmpeg {
namespace {

constexpr int kBufferBytes = 32 << 10;
constexpr int kProbeBytes = 64 << 10;
constexpr int64_t kAviChunkHeader = 8;

enum class Container : uint8_t { mp4, matroska, avi };

Container container_of(const AVInputFormat& format) {
  const std::string name = format.name;
  if (name.starts_with("mov,")) return Container::mp4;
  if (name.starts_with("matroska")) return Container::matroska;
  if (name == "avi") return Container::avi;
  if (name == "hls" || name == "dash" || name == "concat") {
    refuse("this is a playlist, and stoker opens nothing that a file names. Give it the videos");
  }
  refuse("its content is of the format '" + name +
         "', and not MP4, MOV, MKV, WebM or AVI. If it is a video, `ffmpeg -i IN -c copy OUT.mkv` "
         "converts it without loss");
}

Codec codec_of(AVCodecID id) {
  if (id == AV_CODEC_ID_H264) return Codec::h264;
  if (id == AV_CODEC_ID_HEVC) return Codec::hevc;
  if (id == AV_CODEC_ID_VP9) return Codec::vp9;
  if (id == AV_CODEC_ID_AV1) return Codec::av1;
  const bool is_intra =
      id == AV_CODEC_ID_MJPEG || id == AV_CODEC_ID_PRORES || id == AV_CODEC_ID_RAWVIDEO;
  return is_intra ? Codec::intra_only : Codec::other;
}

const uint8_t* display_matrix_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 0)
  const AVPacketSideData* matrix =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  return matrix != nullptr ? matrix->data : nullptr;
#else
  return av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
}

std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

Stream describe(const AVStream& stream) {
  const AVCodecParameters& codec = *stream.codecpar;
  return {{.codec = codec_of(codec.codec_id),
           .id = codec.codec_id,
           .fourcc = codec.codec_tag,
           .size = {codec.width, codec.height},
           .pixel_format = codec.format,
           .bits_per_pixel = codec.bits_per_coded_sample,
           .color_range = codec.color_range,
           .color_space = codec.color_space,
           .reordering = codec.video_delay},
          avcodec_get_name(codec.codec_id),
          std::string(text_of(codec.extradata, codec.extradata_size)),
          av_q2d(stream.time_base),
          orientation_of(display_matrix_of(stream))};
}

// As ffmpeg chooses: the largest, where being marked as the default counts as five megapixels.
int64_t merit_of(const AVStream* stream) {
  const bool is_default = (stream->disposition & AV_DISPOSITION_DEFAULT) != 0;
  return int64_t{stream->codecpar->width} * stream->codecpar->height + (is_default ? 5'000'000 : 0);
}

class ContainerReader final : public Demuxer {
 public:
  ContainerReader(ByteSource& bytes, std::optional<int> stream, bool skips_data) : bytes_(bytes) {
    open();
    choose_stream(stream);
    if (container_ != Container::matroska) copy_table();
    skips_data_ = skips_data && container_ == Container::mp4;
    // Buffering would read the sound between the packets, and spread zeros over later headers.
    if (skips_data_) io_->direct = 1;
  }

  const Stream& stream() const override { return stream_; }
  const std::string& defect() const override { return defect_; }

  std::optional<Packet> next() override {
    while (read_packet()) {
      if (packet_->stream_index != chosen_->index || packet_->size == 0) continue;
      if (!follows_table()) break;
      size_t header_size = 0;
      const uint8_t* header =
          av_packet_get_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA, &header_size);
      return Packet{.data = text_of(packet_->data, skips_data_ ? 0 : packet_->size),
                    .position = packet_->pos,
                    .size = packet_->size,
                    .time = packet_->pts != AV_NOPTS_VALUE ? packet_->pts : packet_->dts,
                    .duration = packet_->duration,
                    .is_key = (packet_->flags & AV_PKT_FLAG_KEY) != 0,
                    .is_hidden = (packet_->flags & AV_PKT_FLAG_DISCARD) != 0,
                    .new_codec_header = text_of(header, header_size)};
    }
    if (defect_.empty() && lacks_its_end()) defect_ = "the file is cut short";
    return std::nullopt;
  }

 private:
  struct Extent {
    int64_t offset;
    int64_t size;
  };

  void open() {
    auto* buffer = static_cast<uint8_t*>(allocated(av_malloc(kBufferBytes)));
    io_.reset(allocated(avio_alloc_context(buffer, kBufferBytes, 0, this, &read, nullptr, &seek)));
    std::string message;
    const LogCapture capture(message);
    const AVInputFormat* format = nullptr;
    av_probe_input_buffer2(io_.get(), &format, "", nullptr, 0, kProbeBytes);
    rethrow();
    if (format == nullptr) refuse("its content is not that of an MP4, MOV, MKV, WebM or AVI file");
    container_ = container_of(*format);

    AVFormatContext* context = allocated(avformat_alloc_context());
    context->pb = io_.get();
    context->flags |= AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN;
    context->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) {
      return AVERROR(EPERM);
    };
    const int status = avformat_open_input(&context, "", format, nullptr);
    context_.reset(context);
    rethrow();
    if (status >= 0) return;
    refuse("no frame can be read, as its header is damaged or cut off (" +
           (message.empty() ? error_text(status) : message) + ")");
  }

  void choose_stream(std::optional<int> number) {
    std::vector<AVStream*> videos;
    for (AVStream* stream : std::span(context_->streams, context_->nb_streams)) {
      stream->discard = AVDISCARD_ALL;
      const bool is_cover = (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
      if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && !is_cover) videos.push_back(stream);
    }
    if (videos.empty()) refuse("it has no video stream, and so no frames");
    if (number && *number >= std::ssize(videos)) {
      refuse("it has " + std::to_string(videos.size()) + " video stream(s), and so no stream " +
             std::to_string(*number));
    }
    chosen_ = number ? videos[*number] : *std::ranges::max_element(videos, {}, merit_of);
    chosen_->discard = AVDISCARD_DEFAULT;
    stream_ = describe(*chosen_);
  }

  void copy_table() {
    for (int i = 0; i < avformat_index_get_entries_count(chosen_); ++i) {
      const AVIndexEntry& entry = *avformat_index_get_entry(chosen_, i);
      if (entry.size > 0) table_.push_back({entry.pos, entry.size});
    }
  }

  bool read_packet() {
    av_packet_unref(packet_.get());
    std::string message;
    const LogCapture capture(message);
    const int status = av_read_frame(context_.get(), packet_.get());
    rethrow();
    const bool is_short = status >= 0 && (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0;
    if (message.empty() && status < 0 && status != AVERROR_EOF) message = error_text(status);
    if (is_short || (!message.empty() && position_ >= bytes_.size() && avio_feof(io_.get()) != 0)) {
      defect_ = "the file is cut short";
    } else if (!message.empty()) {
      defect_ = "the file is damaged (" + message + ")";
    }
    return status >= 0 && defect_.empty();
  }

  // FFmpeg passes over a damaged AVI chunk without a word, and all later frames would move up.
  bool follows_table() {
    if (listed_ == table_.size()) return true;
    const int64_t past = packet_->pos - table_[listed_].offset;
    const bool is_listed = past >= 0 && past <= kAviChunkHeader;
    if (is_listed) {
      ++listed_;
    } else if (listed_ == 0 && past < table_[0].size) {
      table_.clear();  // Some writers count the offsets from another place.
    } else if (past > 0) {
      defect_ = "the file is damaged (a packet that it lists is missing)";
    }
    return defect_.empty();
  }

  bool lacks_its_end() {
    if (listed_ < table_.size()) return true;
    if (container_ == Container::mp4) {
      return chosen_->nb_frames < std::ssize(table_) && ends_in_fragment_header();
    }
    return container_ == Container::avi && ends_in_riff_chunk();
  }

  // An AVI file is a RIFF chunk for each gigabyte, with its size first and its table last.
  bool ends_in_riff_chunk() {
    for (int64_t offset = 0; offset < bytes_.size();) {
      const std::array<char, 16> chunk = start_at(offset);
      const uint32_t size = AV_RL32(&chunk[4]);  // A pipe leaves it all ones.
      if (std::string_view(chunk.data(), 4) != "RIFF" || size == UINT32_MAX) break;
      if (offset + size > bytes_.size()) return offset > 0 || table_.empty();
      offset += kAviChunkHeader + size + size % 2;
    }
    return false;
  }

  bool ends_in_fragment_header() {
    for (int64_t offset = 0; offset < bytes_.size();) {
      const std::array<char, 16> box = start_at(offset);
      const uint64_t size = AV_RB32(box.data()) == 1 ? AV_RB64(&box[8]) : AV_RB32(box.data());
      if (size < 8 || size > static_cast<uint64_t>(bytes_.size() - offset)) {
        return std::string_view(&box[4], 4) == "moof";
      }
      offset += static_cast<int64_t>(size);
    }
    return false;
  }

  // Bytes past the file's end are 0.
  std::array<char, 16> start_at(int64_t offset) {
    std::array<char, 16> bytes{};
    const auto count = std::min<size_t>(bytes.size(), bytes_.size() - offset);
    for (size_t done = 0; done < count;) {
      done += bytes_.read(offset + static_cast<int64_t>(done), {&bytes[done], count - done});
    }
    return bytes;
  }

  static int read(void* opaque, uint8_t* buffer, int size) noexcept {
    auto& self = *static_cast<ContainerReader*>(opaque);
    try {
      const size_t count = self.fill({reinterpret_cast<char*>(buffer), static_cast<size_t>(size)});
      self.position_ += static_cast<int64_t>(count);
      return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return AVERROR_EXIT;
    }
  }

  size_t fill(std::span<char> buffer) {
    if (thrown_ || position_ >= bytes_.size()) return 0;
    buffer = buffer.first(std::min<size_t>(buffer.size(), bytes_.size() - position_));
    if (skips_data_ && listed_ < table_.size()) {
      const auto [offset, size] = table_[listed_];
      if (position_ >= offset && position_ < offset + size) {
        buffer = buffer.first(std::min<size_t>(buffer.size(), offset + size - position_));
        std::ranges::fill(buffer, 0);
        return buffer.size();
      }
    }
    return bytes_.read(position_, buffer);
  }

  static int64_t seek(void* opaque, int64_t offset, int whence) noexcept {
    auto& self = *static_cast<ContainerReader*>(opaque);
    if (whence == AVSEEK_SIZE) return self.bytes_.size();
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
    return self.position_ = offset;
  }

  void rethrow() {
    if (thrown_) std::rethrow_exception(thrown_);
  }

  ByteSource& bytes_;
  int64_t position_ = 0;
  std::exception_ptr thrown_;  // by `bytes_`, and not to pass through C
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> context_;
  Owned<AVPacket> packet_{allocated(av_packet_alloc())};
  Container container_ = Container::mp4;
  AVStream* chosen_ = nullptr;
  Stream stream_;
  std::vector<Extent> table_;  // the packets that the header lists
  size_t listed_ = 0;          // how many of them have come
  bool skips_data_ = false;
  std::string defect_;
};

}  // namespace

std::unique_ptr<Demuxer> open_demuxer(ByteSource& bytes, std::optional<int> stream,
                                      bool skips_data) {
  return std::make_unique<ContainerReader>(bytes, stream, skips_data);
}

}  // namespace stoker::video::ffmpeg
