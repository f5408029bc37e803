// Indexes a video by decoding all of it, for files whose headers cannot be relied on.
#include <algorithm>

#include "base/hash.h"
#include "base/lists.h"
#include "base/system/thread_context.h"
#include "video/bitstream.h"
#include "video/decoder_pool.h"
#include "video/indexing.h"

namespace stoker::video {
namespace {

// Enough for any encoder's B-frames, where the stream does not declare how many it has.
constexpr int kAssumedReordering = 4;

constexpr int kMostPasses = 4;  // over a damaged file

class Surveyor {
 public:
  explicit Surveyor(VideoIndex& index) : index_(index), packets_(index.packets) {}

  void run(BlockReader& bytes, bool seemed_regular) {
    decode(bytes);
    for (int pass = 1; pass < kMostPasses && seemed_regular && leave_out_damaged_packets();
         ++pass) {
      decode(bytes);
    }
    blame_for_missing_references();
    index_.is_surveyed = true;
    index_.frames.clear();
    const std::vector<int32_t> lost = lost_packets();
    const std::vector<int32_t> starts = find_starts();
    std::vector<int64_t> whole_times;
    for (const auto [packet, checksum] : outputs_) {
      if (packets_[packet].is_hidden) continue;
      index_.frames.push_back({packet, starts[packet], packets_[packet].time, checksum});
      if (starts[packet] != FrameEntry::kDamaged) whole_times.push_back(packets_[packet].time);
    }
    can_count_lost_ &= std::ranges::is_sorted(whole_times);
    if (!index_.damage.empty()) account_for(lost);
    // Some containers give the times in decoding order.
    std::vector<int64_t> times = mapped(index_.frames, &FrameEntry::time);
    std::ranges::sort(times);
    for (size_t i = 0; i < times.size(); ++i) index_.frames[i].time = times[i];
    index_.frames.shrink_to_fit();
  }

 private:
  struct Output {
    int32_t packet;
    uint64_t checksum;
  };

  struct Note {
    int32_t output = -1;  // the first that came of it
    bool gave_key = false;
    bool is_damaged = false;
    bool lacks_reference = false;
    bool can_be_skipped = false;
  };

  void decode(BlockReader& bytes) {
    CodecParameters& parameters = index_.stream.parameters;
    if (parameters.codec == Codec::h264 && parameters.reordering == 0) {
      parameters.reordering = kAssumedReordering;
    }
    notes_.assign(packets_.size(), {});
    outputs_.clear();
    const DecoderRoom room(parameters.size, kUsualDecoderFrames);
    const std::unique_ptr<Decoder> decoder = backend().decoder(index_.stream, Outputs::as_ffmpeg);
    const Bitstream bitstream(index_.stream);
    std::string scratch;
    int header = 0;
    has_refreshed_ = false;
    for (int32_t number = 0; number < std::ssize(packets_); ++number) {
      check_interrupt();
      const PacketEntry& packet = packets_[number];
      if (packet.size == 0) {
        notes_[number].is_damaged = true;
        continue;
      }
      const std::string_view data = index_.restore(bytes.view(packet.offset, packet.size), scratch);
      const PacketFacts facts = bitstream.inspect(data);
      notes_[number].can_be_skipped = facts.is_plain && facts.can_be_skipped(index_.top_layer);
      has_refreshed_ |= facts.is_refresh;
      const bool changes_header = std::exchange(header, packet.codec_header) != packet.codec_header;
      decoder->send(data, number, changes_header ? index_.codec_header(header) : "");
      take_outputs(*decoder, number);
    }
    decoder->drain();
    take_outputs(*decoder, static_cast<int32_t>(packets_.size()) - 1);
    parameters.reordering = std::max(parameters.reordering, decoder->reordering());
  }

  // A damaged packet that nothing is predicted from can still make the decoder drop the references
  // of other frames, which were right while decoding skipped it. Only the first damage in each
  // group is taken, since the rest may follow from it.
  bool leave_out_damaged_packets() {
    bool found_any = false;
    bool is_first = true;
    for (size_t i = 0; i < packets_.size(); ++i) {
      is_first |= packets_[i].is_key;
      if (!notes_[i].is_damaged || packets_[i].size == 0) continue;
      if (!std::exchange(is_first, false) || !notes_[i].can_be_skipped) continue;
      packets_[i].size = 0;
      found_any = true;
    }
    return found_any;
  }

  void take_outputs(Decoder& decoder, int32_t last_sent) {
    while (const std::optional<Picture> picture = decoder.receive()) {
      if (outputs_.empty()) take_type_from(*picture, index_);
      const bool is_tagged = picture->tag >= 0 && picture->tag <= last_sent;
      const int32_t packet = is_tagged ? static_cast<int32_t>(picture->tag) : last_sent;
      Note& note = notes_[packet];
      if (note.output < 0) {
        note.output = static_cast<int32_t>(outputs_.size());
        note.gave_key = picture->is_key && packets_[packet].is_key;
      }
      if (picture->is_damaged) note_damage(packet, "the decoder had to patch it up");
      outputs_.push_back({packet, checksum_of(*picture)});
    }
    const Trouble trouble = decoder.take_trouble();
    // A stream that starts in the middle of another names frames that it does not really use.
    const bool lacks_reference = trouble.lacks_reference && !packets_[last_sent].is_hidden &&
                                 (has_refreshed_ || trouble.is_failure);
    if (trouble.is_failure || lacks_reference) note_damage(last_sent, trouble.message);
    notes_[last_sent].lacks_reference |= lacks_reference && notes_[last_sent].is_damaged;
  }

  // A reference goes missing when damage to its own header passed unnoticed. That may be any packet
  // since the key frame.
  void blame_for_missing_references() {
    bool is_suspect = false;
    for (size_t i = packets_.size(); i-- > 0;) {
      Note& note = notes_[i];
      if (note.is_damaged) is_suspect = note.lacks_reference;
      is_suspect &= !packets_[i].is_key;
      note.is_damaged |= is_suspect;
    }
  }

  void note_damage(int32_t packet, const std::string& cause) {
    if (precedes_first_key(packet)) return;
    notes_[packet].is_damaged = true;
    if (index_.damage.empty()) index_.damage = cause;
  }

  // A file that was cut from a longer one may start with frames that lack their references.
  bool precedes_first_key(int32_t packet) const {
    return packet < first_key_ || packets_[packet].time < packets_[first_key_].time;
  }

  // The packets that would have given a frame, but for damage. In some codecs a whole packet may
  // give none, as a second field does, and `can_count_lost_` then turns false.
  std::vector<int32_t> lost_packets() {
    const Codec codec = index_.stream.parameters.codec;
    const bool always_shows = codec == Codec::av1 || codec == Codec::intra_only;
    can_count_lost_ &= codec != Codec::other;
    std::vector<int32_t> lost;
    bool follows_damage = false;
    for (int32_t number = 0; number < std::ssize(packets_); ++number) {
      const bool is_silent =
          notes_[number].output < 0 && !packets_[number].is_hidden && !precedes_first_key(number);
      if (is_silent && always_shows) note_damage(number, "its packet gives no picture");
      follows_damage |= notes_[number].is_damaged;
      if (is_silent && follows_damage) lost.push_back(number);
      can_count_lost_ &= !is_silent || follows_damage;
    }
    return lost;
  }

  // For each packet, as FrameEntry::start.
  std::vector<int32_t> find_starts() {
    std::vector<int32_t> starts(packets_.size());
    int32_t key = 0;
    int32_t key_before = 0;
    int32_t last_damaged = -1;  // of those that the decoder is given
    for (int32_t number = 0; number < std::ssize(packets_); ++number) {
      const Note& note = notes_[number];
      if (note.gave_key) key_before = std::exchange(key, number);
      const int32_t start = note.output < notes_[key].output ? key_before : key;
      starts[number] = note.is_damaged || last_damaged >= start ? FrameEntry::kDamaged : start;
      if (note.is_damaged && packets_[number].size > 0) last_damaged = number;
    }
    for (size_t i = 0; i < packets_.size(); ++i) packets_[i].is_key = notes_[i].gave_key;
    return starts;
  }

  // Damage must move no other frame. A lost frame keeps its number, or else the index ends there.
  void account_for(const std::vector<int32_t>& lost) {
    std::vector<FrameEntry>& frames = index_.frames;
    if (can_count_lost_) {
      for (const int32_t packet : lost) {
        frames.push_back({packet, FrameEntry::kDamaged, packets_[packet].time});
      }
      std::ranges::stable_sort(frames, {}, &FrameEntry::time);
    } else if (!lost.empty()) {
      const auto follows = [&](const FrameEntry& frame) { return frame.packet > lost.front(); };
      frames.erase(std::ranges::find_if(frames, follows), frames.end());
      index_.defect = "the file is damaged (" + index_.damage + ")";
    }
  }

  int32_t find_first_key() const {
    const auto key = std::ranges::find_if(packets_, &PacketEntry::is_key);
    return key != packets_.end() ? static_cast<int32_t>(key - packets_.begin()) : 0;
  }

  VideoIndex& index_;
  std::vector<PacketEntry>& packets_;
  const int32_t first_key_ = find_first_key();
  std::vector<Note> notes_;  // for each packet
  std::vector<Output> outputs_;
  bool has_refreshed_ = false;  // The decoder has had a frame that needs none before it.
  bool can_count_lost_ = true;
};

}  // namespace

void survey(VideoIndex& index, BlockReader& bytes, bool seemed_regular) {
  Surveyor(index).run(bytes, seemed_regular);
}

uint64_t checksum_of(const Picture& picture) {
  uint64_t checksum = 0;
  const int sample_bytes = picture.depth > 8 ? 2 : 1;
  for (const Component& component : std::span(picture.components).first(picture.channels)) {
    const size_t last = static_cast<size_t>((picture.size.width - 1) >> component.shift_x);
    for (int y = 0; y < picture.size.height; y += 1 << component.shift_y) {
      const auto* row = reinterpret_cast<const char*>(component.row_of_pixel(y));
      checksum = hash_text({row, last * component.step + sample_bytes}, checksum);
    }
  }
  return checksum;
}

}  // namespace stoker::video
