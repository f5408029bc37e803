// Lists a video's packets and, if it is regular, works out its frames from their headers.
#include "video/indexing.h"

#include <algorithm>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "video/bitstream.h"
#include "video/decoder_pool.h"

namespace stoker::video {
namespace {

// Of a larger or remote MP4 file only the table and the first packets are read.
constexpr int64_t kLargestFileReadWhole = 256 << 20;
constexpr size_t kFirstPacketsInspected = 16;

constexpr int64_t kLongestPacketHeader = 16;  // between a packet's position and its data
constexpr int64_t kMostStrippedBytes = 8;
constexpr int kMostReordering = 16;

// Checks packets in decoding order against what a regular file promises, and corrects their keys.
class Inspector {
 public:
  explicit Inspector(VideoIndex& index) : index_(index), bitstream_(index.stream) {
    const Codec codec = index.stream.parameters.codec;
    if (codec == Codec::h264 || codec == Codec::hevc) parser_ = backend().parser(index.stream);
    is_regular_ = codec != Codec::other;
  }

  bool is_regular() { return end_period(); }
  bool found_false_key() const { return found_false_key_; }

  void add(PacketEntry& packet, std::string_view data) {
    const PacketFacts facts = bitstream_.inspect(data);
    const SliceFacts slice = parser_ ? parser_->parse(data) : SliceFacts{count_};
    if (count_++ == 0) {
      for (const std::string_view unit : facts.parameter_sets) index_.prelude += unit;
      index_.prelude += facts.encoder_note;
    }
    if (can_inspect(index_.stream.parameters.codec) && facts.is_plain) {
      const bool is_h264 = index_.stream.parameters.codec == Codec::h264;
      const bool is_key =
          facts.is_refresh || facts.is_open_key || (is_h264 && packet.is_key && slice.is_intra_key);
      found_false_key_ |= packet.is_key && !is_key;
      packet.is_key = is_key;
    }
    // A key frame that relies on parameter sets from the middle of the file cannot start a decode.
    for (const std::string_view unit : facts.parameter_sets) {
      changed_parameters_ |= !bitstream_.is_among(unit, index_.prelude) &&
                             !bitstream_.is_among(unit, index_.stream.codec_header);
    }
    const bool lacks_parameters =
        changed_parameters_ && packet.is_key && facts.parameter_sets.size() < 2;
    is_regular_ &= facts.is_plain && !slice.is_field && !lacks_parameters;
    index_.top_layer = std::max(index_.top_layer, facts.temporal_layer);
    if (facts.is_refresh) end_period();
    if (!packet.is_hidden) period_.emplace_back(slice.order, packet.time);
  }

 private:
  // The decoder goes by the order counts, so the container's times must agree with them.
  bool end_period() {
    std::ranges::sort(period_);
    for (size_t i = 0; i < period_.size(); ++i) {
      const auto [order, time] = period_[i];
      is_regular_ &= time > latest_ && (i == 0 || order > period_[i - 1].first);
      latest_ = time;
    }
    period_.clear();
    return is_regular_;
  }

  VideoIndex& index_;
  Bitstream bitstream_;
  std::unique_ptr<Parser> parser_;
  std::vector<std::pair<int, int64_t>> period_;  // order counts and times since the last refresh
  int64_t latest_ = kNoTime;
  int count_ = 0;
  bool changed_parameters_ = false;
  bool found_false_key_ = false;
  bool is_regular_ = true;
};

class Indexer {
 public:
  explicit Indexer(const VideoFile& file) : file_(file), bytes_(file) {}

  VideoIndex run(bool must_survey) && {
    if (file_.size() == 0) fail(ErrorKind::decode, "the file is empty, and has no frames.");
    const bool is_regular = list_packets() && order_by_time();
    if (must_survey || !is_regular) survey(index_, bytes_, is_regular);
    // Frames that are missing may belong before the last few that are there.
    const int64_t doubtful = index_.defect.empty() ? 0 : index_.stream.parameters.reordering;
    index_.frames.resize(std::max<int64_t>(index_.length() - doubtful, 0));
    if (index_.frames.empty()) refuse_for_no_frames();
    if (index_.length() > 1 && (index_.last_duration <= 0 || !index_.defect.empty())) {
      index_.last_duration = index_.frames.back().time - index_.frames[index_.length() - 2].time;
    }
    index_.packets.shrink_to_fit();
    return std::move(index_);
  }

 private:
  // Returns whether the packets that were inspected are those of a regular file.
  bool list_packets() {
    const bool skips_data = file_.is_remote() || file_.size() > kLargestFileReadWhole;
    const std::unique_ptr<Demuxer> demuxer = backend().demuxer(bytes_, file_.stream(), skips_data);
    index_.stream = demuxer->stream();
    Inspector inspector(index_);
    size_t inspected = 0;
    int64_t latest = kNoTime;
    bool has_times = true;
    while (const std::optional<Packet> packet = demuxer->next()) {
      check_interrupt_at(index_.packets.size());
      check_limits(*packet);
      PacketEntry& entry = add(*packet);
      has_times &= packet->time != kNoTime;
      if (!packet->is_hidden && packet->time >= latest) {
        latest = packet->time;
        index_.last_duration = packet->duration;
      }
      if (packet->data.empty()) continue;
      inspector.add(entry, packet->data);
      ++inspected;
    }
    index_.defect = demuxer->defect();
    std::vector<PacketEntry>& packets = index_.packets;
    if (packets.empty()) refuse_for_no_frames();
    const bool starts_well = decode_first_packet();
    // Where the stream has B-frames and the table shows none, it may lack their times.
    const bool doubts_times = index_.stream.parameters.reordering > 0 &&
                              std::ranges::is_sorted(packets, {}, &PacketEntry::time);
    for (; inspected < packets.size(); ++inspected) {
      const bool has_doubts = doubts_times || inspector.found_false_key();
      if (inspected >= kFirstPacketsInspected && !has_doubts) break;
      inspector.add(packets[inspected], data_of(packets[inspected]));
    }
    return has_times && starts_well && inspector.is_regular() && seems_plain_from(inspected);
  }

  // Reads just the packets where a file that starts regularly may stop being so. Some end in a
  // packet with no picture. Where HEVC streams were joined at an open group, a unit beside its key
  // frame makes the decoder drop the frames that lead it.
  bool seems_plain_from(size_t first) {
    const std::vector<PacketEntry>& packets = index_.packets;
    const Bitstream bitstream(index_.stream);
    const auto opens_group = [&](size_t i) {
      return index_.stream.parameters.codec == Codec::hevc && i + 1 < packets.size() &&
             packets[i].is_key && packets[i + 1].time < packets[i].time;
    };
    for (size_t i = first; i < packets.size(); ++i) {
      const bool is_doubtful = i + 1 == packets.size() || opens_group(i) || opens_group(i + 1);
      if (is_doubtful && !bitstream.inspect(data_of(packets[i])).is_plain) return false;
    }
    return true;
  }

  void check_limits(const Packet& packet) const {
    const size_t number = index_.packets.size();
    if (number == kMostPackets) {
      fail(ErrorKind::decode, "it has more than {} frames, which is the limit.",
           with_commas(kMostPackets));
    }
    if (packet.size > kLargestPacket) {
      fail(ErrorKind::decode, "frame {} takes {} bytes, and the limit is {}.", number,
           with_commas(packet.size), with_commas(kLargestPacket));
    }
  }

  PacketEntry& add(const Packet& packet) {
    const bool is_first = index_.packets.empty();
    int16_t header = is_first ? int16_t{0} : index_.packets.back().codec_header;
    if (std::vector<std::string>& later = index_.later_codec_headers;
        !packet.new_codec_header.empty() && later.size() < INT16_MAX) {
      later.emplace_back(packet.new_codec_header);
      header = static_cast<int16_t>(later.size());
    }
    // Far-off times would overflow when they are subtracted.
    constexpr int64_t kLatest = int64_t{1} << 61;
    const int64_t time = packet.time != kNoTime ? std::clamp(packet.time, -kLatest, kLatest)
                         : is_first             ? 0
                                                : index_.packets.back().time + 1;
    const int64_t offset = packet.data.empty() ? packet.position : locate(packet);
    const auto size = static_cast<int32_t>(packet.size - std::ssize(index_.stripped));
    return index_.packets.emplace_back(
        PacketEntry{offset, time, size, packet.is_key, packet.is_hidden, header});
  }

  // Finds the data, which later reads take straight from the file.
  int64_t locate(const Packet& packet) {
    const int64_t count =
        std::min(packet.size + kLongestPacketHeader, file_.size() - packet.position);
    const bool is_placed = packet.position >= 0 && count > 0;
    const std::string_view stored = is_placed ? bytes_.view(packet.position, count) : "";
    const int64_t most = index_.packets.empty() ? std::min(kMostStrippedBytes, packet.size - 1) : 0;
    for (int64_t stripped = 0; stripped <= most; ++stripped) {
      if (stripped > 0) index_.stripped += packet.data[stripped - 1];
      if (!packet.data.starts_with(index_.stripped)) break;
      const size_t found = stored.find(packet.data.substr(index_.stripped.size()));
      if (found != std::string_view::npos) return packet.position + static_cast<int64_t>(found);
    }
    fail(ErrorKind::decode,
         "frame {} is stored compressed or in pieces. `ffmpeg -i IN -c copy OUT.mkv` rewrites the "
         "file without loss.",
         index_.packets.size());
  }

  std::string_view data_of(const PacketEntry& packet) {
    return index_.restore(bytes_.view(packet.offset, packet.size), scratch_);
  }

  // Returns false if the times leave any doubt about the frames.
  bool order_by_time() {
    const std::vector<PacketEntry>& packets = index_.packets;
    std::vector<FrameEntry>& frames = index_.frames;
    if (!packets.front().is_key) return false;
    frames.reserve(packets.size());
    int32_t key = 0;
    int32_t key_before = FrameEntry::kDamaged;
    int reordering = index_.stream.parameters.reordering;
    for (int32_t number = 0; number < std::ssize(packets); ++number) {
      const PacketEntry& packet = packets[number];
      if (packet.is_key && number > 0) key_before = std::exchange(key, number);
      if (packet.is_hidden) continue;
      // A frame that is shown before its key frame may be predicted from the group before.
      const int32_t start = packet.time < packets[key].time ? key_before : key;
      auto place = frames.end();
      while (place != frames.begin() && place[-1].time >= packet.time) {
        if ((--place)->time == packet.time || frames.end() - place > kMostReordering) return false;
      }
      if (start == FrameEntry::kDamaged) return false;
      reordering = std::max(reordering, static_cast<int>(frames.end() - place));
      frames.insert(place, {number, start, packet.time});
    }
    // Where two edits of an MP4 file meet, hidden frames come between the others.
    const auto is_between = [&](const PacketEntry& packet) {
      return packet.is_hidden && packet.time > frames.front().time &&
             packet.time <= frames.back().time;
    };
    if (frames.empty() || std::ranges::any_of(packets, is_between)) return false;
    index_.stream.parameters.reordering = reordering;
    return true;
  }

  // Containers often misstate the size, and leave out the depth.
  bool decode_first_packet() {
    const DecoderRoom room(index_.stream.parameters.size, 2);
    const std::unique_ptr<Decoder> decoder = backend().decoder(index_.stream, Outputs::as_ffmpeg);
    decoder->send(data_of(index_.packets.front()), 0, {});
    std::optional<Picture> first = decoder->receive();
    if (!first) {
      decoder->drain();
      first = decoder->receive();
    }
    index_.stream.parameters.reordering = decoder->reordering();
    if (!first || first->is_damaged || !decoder->take_trouble().message.empty()) return false;
    take_type_from(*first, index_);
    return true;
  }

  [[noreturn]] void refuse_for_no_frames() const {
    const std::string& cause = index_.defect.empty() ? index_.damage : index_.defect;
    fail(ErrorKind::decode, "frame 0 cannot be read: {}.",
         cause.empty() ? "the video has no frames" : cause);
  }

  const VideoFile& file_;
  BlockReader bytes_;
  VideoIndex index_;
  std::string scratch_;
};

}  // namespace

VideoIndex build_index(const VideoFile& file, bool must_survey) {
  return Indexer(file).run(must_survey);
}

void take_type_from(const Picture& first, VideoIndex& index) {
  index.size = first.size;
  index.depth = first.depth;
  index.channels = first.channels;
  if (index.stream.orientation == 1) index.stream.orientation = first.orientation;
}

}  // namespace stoker::video
