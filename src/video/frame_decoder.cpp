#include "video/frame_decoder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "video/indexing.h"

namespace stoker::video {
namespace {

// Streams that agree in this can share a decoder, and with it the memory of its frames.
uint64_t setup_of(const Selection& selection) {
  const VideoIndex& index = selection.index();
  const CodecParameters& parameters = index.stream.parameters;
  // Motion JPEG would use one file's Huffman tables for another that has none.
  if (parameters.codec == Codec::intra_only) return selection.serial();
  const uint64_t numbers =
      make_key(parameters.id, parameters.fourcc, parameters.size.width, parameters.size.height,
               parameters.pixel_format, parameters.bits_per_pixel, parameters.color_range,
               parameters.color_space, parameters.reordering);
  return hash_text(index.prelude, hash_text(index.stream.codec_header, numbers));
}

int32_t key_before(const VideoIndex& index, int32_t packet, int count) {
  while (packet > 0 && count > 0) count -= index.packets[--packet].is_key ? 1 : 0;
  return packet;
}

}  // namespace

const Picture& FrameDecoder::decode(Selection& selection, int64_t frame) try {
  if (std::exchange(serial_, selection.serial()) != selection.serial()) {
    held_.clear();
    frames_.clear();
    frames_taken_ = 0;
  }
  if (const auto found = held_.find(frame); found != held_.end()) return found->second.use();
  if (!std::ranges::binary_search(std::span(frames_).subspan(frames_taken_), frame)) {
    start(selection, frame, 0);
  }
  for (int keys_back = 0; !reach(selection, frame); start(selection, frame, keys_back)) {
    if (!selection.index().is_surveyed) {
      selection.survey();
      serial_ = selection.serial();
      held_.clear();
    } else if (run_.first > 0 || keys_back == 0) {
      keys_back = 2 * keys_back + 1;
    } else {
      fail(ErrorKind::decode, "frame {} does not decode to the same pixels each time.", frame);
    }
    setup_.reset();
  }
  return held_.at(frame).use();
} catch (...) {
  *this = {};
  throw;
}

void FrameDecoder::start(Selection& selection, int64_t frame, int keys_back) {
  const VideoIndex& index = selection.index();
  run_ = selection.run_from(frame, frames_);
  run_.first = key_before(index, run_.first, keys_back);
  next_packet_ = run_.first;
  frames_taken_ = 0;
  is_drained_ = false;
  awaited_.clear();
  packets_ = mapped(frames_, [&](int64_t wanted) { return index.frames[wanted].packet; });
  std::ranges::sort(packets_);
  bitstream_.emplace(index.stream);
  prepare_decoder(selection);
}

void FrameDecoder::prepare_decoder(Selection& selection) {
  const VideoIndex& index = selection.index();
  const uint64_t setup = setup_of(selection);
  if (setup_ == setup) return decoder_->reset();
  decoder_.reset();
  decoder_ = backend().decoder(index.stream, Outputs::all);
  codec_header_ = 0;
  setup_ = setup;
  if (index.stream.parameters.codec != Codec::other) return;
  // Such a decoder may remember anything. MPEG-4's learns from the first packet which encoder made
  // the stream, and then rounds as that one did.
  setup_.reset();
  if (run_.first == 0) return;
  decoder_->send(selection.packet(0), -1, {});
  while (decoder_->receive()) continue;
  decoder_->reset();
}

// Returns false if decoding does not go as the index says.
bool FrameDecoder::reach(Selection& selection, int64_t frame) {
  const VideoIndex& index = selection.index();
  while (!held_.contains(frame)) {
    std::optional<Picture> picture = decoder_->receive();
    if (!decoder_->take_trouble().message.empty() && !index.is_surveyed) return false;
    if (picture ? !take(std::move(*picture), index) : !send_next(selection)) return false;
  }
  return true;
}

bool FrameDecoder::send_next(Selection& selection) {
  const VideoIndex& index = selection.index();
  const PacketEntry& key = index.packets[run_.first];
  for (; next_packet_ <= run_.last; ++next_packet_) {
    check_interrupt();
    const PacketEntry& packet = index.packets[next_packet_];
    if (packet.size == 0) continue;
    const bool is_first = next_packet_ == run_.first;
    std::string_view data = selection.packet(next_packet_);
    const PacketFacts facts = bitstream_->inspect(data);
    for (const std::string_view unit : facts.parameter_sets) {
      if (!bitstream_->is_among(unit, index.prelude)) setup_.reset();
    }
    if (!index.is_surveyed) {
      if (!facts.is_plain || facts.temporal_layer > index.top_layer) return false;
      const bool is_unused = facts.can_be_skipped(index.top_layer) && !is_first;
      if (is_unused && !std::ranges::binary_search(packets_, next_packet_)) continue;
    }
    const bool changes_header =
        std::exchange(codec_header_, packet.codec_header) != packet.codec_header;
    if (changes_header) setup_.reset();
    if (is_first && run_.first > 0 && packet.codec_header == 0 && !index.prelude.empty()) {
      data = scratch_.assign(index.prelude).append(data);
    }
    decoder_->send(data, next_packet_, changes_header ? index.codec_header(codec_header_) : "");
    // What is shown before the key frame lacks its references, and nothing later depends on it.
    const bool leads = packet.time < key.time && key_before(index, next_packet_, 1) == run_.first;
    if (leads) decoder_->take_trouble();
    if (!index.is_surveyed && !leads && !packet.is_hidden) awaited_.push_back(packet.time);
    ++next_packet_;
    return true;
  }
  if (std::exchange(is_drained_, true)) return false;
  decoder_->drain();
  return true;
}

bool FrameDecoder::take(Picture picture, const VideoIndex& index) {
  const int64_t frame = frames_[frames_taken_];
  const FrameEntry& expected = index.frames[frame];
  if (index.is_surveyed) {
    const bool may_be_it = picture.tag == expected.packet || picture.tag < 0;
    if (!may_be_it || checksum_of(picture) != expected.checksum) return true;
  } else {
    if (picture.tag < run_.first || picture.tag > run_.last) return false;
    const PacketEntry& packet = index.packets[picture.tag];
    const bool leads = packet.time < index.packets[run_.first].time;
    if (picture.is_damaged && !leads) return false;
    if (picture.tag == run_.first && !picture.is_key) return false;
    if (packet.is_hidden || leads) return true;
    // A frame that never came may have been a reference of this one.
    const auto earliest = std::ranges::min_element(awaited_);
    if (earliest == awaited_.end() || *earliest != packet.time) return false;
    awaited_.erase(earliest);
    if (picture.tag != expected.packet) return true;
  }
  ++frames_taken_;
  hold(frame, std::move(picture));
  return true;
}

void FrameDecoder::hold(int64_t frame, Picture picture) {
  const int64_t bytes = picture.size.area() * (picture.depth > 8 ? 4 : 2);  // roughly
  while (!held_.empty() && (std::ssize(held_) + 1) * bytes > kMostHeldBytes) {
    const auto used = std::ranges::find_if(held_, [](auto& each) { return each.second.was_used; });
    held_.erase(used != held_.end() ? used : held_.begin());
  }
  held_.insert_or_assign(frame, HeldFrame{std::move(picture)});
}

}  // namespace stoker::video
