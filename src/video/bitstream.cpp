#include "video/bitstream.h"

#include <algorithm>

namespace stoker::video {
namespace {

constexpr std::string_view kStartCode{"\0\0\1", 3};

// Bytes past the end read as 0.
unsigned byte_at(std::string_view bytes, size_t place) {
  return place < bytes.size() ? static_cast<uint8_t>(bytes[place]) : 0;
}

// Calls `visit` with each unit, framed and bare. Returns whether they make up the packet.
bool for_each_unit(std::string_view packet, size_t length_bytes, const auto& visit) {
  if (length_bytes == 0) {
    for (size_t start = packet.find(kStartCode); start != std::string_view::npos;) {
      const size_t end = packet.find(kStartCode, start + kStartCode.size());
      const std::string_view framed = packet.substr(start, end - start);
      visit(framed, framed.substr(kStartCode.size()));
      start = end;
    }
    return true;
  }
  while (packet.size() > length_bytes) {
    size_t length = 0;
    for (size_t i = 0; i < length_bytes; ++i) length = length << 8 | byte_at(packet, i);
    if (length == 0 || length > packet.size() - length_bytes) return false;
    visit(packet.substr(0, length_bytes + length), packet.substr(length_bytes, length));
    packet.remove_prefix(length_bytes + length);
  }
  return packet.empty();
}

// The types are those of table 7-1 in ITU-T H.264.
PacketFacts inspect_h264(std::string_view packet, size_t length_bytes) {
  enum : uint8_t { kSlice = 1, kIdrSlice = 5, kSei = 6, kSps = 7, kPps = 8 };
  PacketFacts facts{.is_reference = false};
  int pictures = 0;
  const bool is_whole =
      for_each_unit(packet, length_bytes, [&](std::string_view framed, std::string_view unit) {
        const unsigned type = byte_at(unit, 0) & 31;
        if (type == kSps || type == kPps) facts.parameter_sets.push_back(framed);
        if (type == kSei && unit.find("x264 - core") != unit.npos) facts.encoder_note = framed;
        if (type != kSlice && type != kIdrSlice) return;
        pictures += static_cast<int>(byte_at(unit, 1) >> 7);  // first_mb_in_slice is 0
        facts.is_reference |= (byte_at(unit, 0) & 0x60) != 0;
        facts.is_refresh |= type == kIdrSlice;
      });
  facts.is_plain = is_whole && pictures == 1;
  return facts;
}

// The types are those of table 7-1 in ITU-T H.265.
PacketFacts inspect_hevc(std::string_view packet, size_t length_bytes) {
  enum : uint8_t { kBla = 16, kIdr = 19, kCra = 21, kVps = 32, kPps = 34, kEos = 36, kEob = 37 };
  PacketFacts facts;
  int pictures = 0;
  bool drops_pictures = false;
  const bool is_whole =
      for_each_unit(packet, length_bytes, [&](std::string_view framed, std::string_view unit) {
        const unsigned type = byte_at(unit, 0) >> 1 & 63;
        const bool is_base_layer = (byte_at(unit, 0) & 1) == 0 && byte_at(unit, 1) >> 3 == 0;
        if (!is_base_layer) return;
        if (type >= kVps && type <= kPps) facts.parameter_sets.push_back(framed);
        drops_pictures |= type == kEos || type == kEob || (type >= kBla && type < kIdr);
        if (type > kCra) return;
        pictures += static_cast<int>(byte_at(unit, 2) >> 7);  // first_slice_segment_in_pic_flag
        facts.is_reference = type >= kBla || type % 2 == 1;
        facts.temporal_layer = static_cast<int>(byte_at(unit, 1) & 7) - 1;
        facts.is_refresh = type >= kIdr && type < kCra;
        facts.is_open_key = type == kCra;
        // no_output_of_prior_pics_flag
        drops_pictures |= facts.is_refresh && (byte_at(unit, 2) & 0x40) != 0;
      });
  facts.is_plain = is_whole && pictures == 1 && !drops_pictures;
  return facts;
}

// A superframe's last byte describes an index of its frames' sizes, which ends there.
std::vector<std::string_view> vp9_frames(std::string_view packet) {
  const unsigned marker = byte_at(packet, packet.size() - 1);
  const size_t count = (marker & 7) + 1;
  const size_t size_bytes = (marker >> 3 & 3) + 1;
  const size_t index = packet.size() - 2 - count * size_bytes;
  if (marker >> 5 != 6 || byte_at(packet, index) != marker) return {packet};
  std::vector<std::string_view> frames;
  for (size_t i = 0, start = 0; i < count && start < index; ++i) {
    size_t size = 0;
    for (size_t j = size_bytes; j > 0; --j) {
      size = size << 8 | byte_at(packet, index + i * size_bytes + j);
    }
    frames.push_back(packet.substr(start, size));
    start += size;
  }
  return frames;
}

PacketFacts inspect_vp9(std::string_view packet) {
  PacketFacts facts;
  int shown = 0;
  for (const std::string_view frame : vp9_frames(packet)) {
    // The marker and the profile take four bits, and one more in profile 3.
    const unsigned start = byte_at(frame, 0);
    const unsigned flags = start << ((start >> 4 & 3) == 3 ? 1 : 0);
    const bool shows_existing = (flags & 8) != 0;
    if (frame.data() == packet.data()) facts.is_refresh = !shows_existing && (flags & 4) == 0;
    shown += shows_existing || (flags & 2) != 0 ? 1 : 0;
  }
  facts.is_plain = shown == 1;
  return facts;
}

}  // namespace

Bitstream::Bitstream(const Stream& stream) : codec_(stream.parameters.codec) {
  const std::string_view header = stream.codec_header;
  const bool has_start_codes = byte_at(header, 0) == 0 && byte_at(header, 1) == 0;
  // The place is that of lengthSizeMinusOne in an avcC or hvcC box.
  if (!has_start_codes) length_bytes_ = (byte_at(header, codec_ == Codec::h264 ? 4 : 21) & 3) + 1;
}

PacketFacts Bitstream::inspect(std::string_view packet) const {
  if (codec_ == Codec::h264) return inspect_h264(packet, length_bytes_);
  if (codec_ == Codec::hevc) return inspect_hevc(packet, length_bytes_);
  return codec_ == Codec::vp9 ? inspect_vp9(packet) : PacketFacts();
}

bool Bitstream::is_among(std::string_view parameter_set, std::string_view headers) const {
  parameter_set.remove_prefix(length_bytes_ > 0 ? length_bytes_ : kStartCode.size());
  parameter_set = parameter_set.substr(0, parameter_set.find_last_not_of('\0') + 1);
  return headers.find(parameter_set) != std::string_view::npos;
}

}  // namespace stoker::video
