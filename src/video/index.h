// A video's index says where its packets lie, and which of them each frame needs. Frame i is the
// ith that FFmpeg shows when it decodes the whole file. There are two ways to learn that.
//
// Most files are *regular*: each packet holds one frame, and its time gives that frame's place.
// Their headers are then enough. Any other file is *surveyed*: it is decoded once from start to
// end, and each frame's checksum is kept, so that a seek which gives other pixels is noticed. A
// regular file is surveyed too as soon as decoding it does not go as its index says.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "video/video_file.h"

namespace stoker::video {

inline constexpr int64_t kMostPackets = 4'000'000;  // 37 hours at 30 frames a second
inline constexpr int64_t kLargestPacket = 256 << 20;

struct PacketEntry {
  int64_t offset = 0;
  int64_t time = 0;  // in the stream's ticks
  int32_t size = 0;  // in the file, or 0 for a damaged one that decoding leaves out
  bool is_key = false;
  bool is_hidden = false;
  int16_t codec_header = 0;  // the one in force: 0 for the stream's, or 1 + its place in the index

  int64_t end() const { return offset + size; }
};

struct FrameEntry {
  static constexpr int32_t kDamaged = -1;

  int32_t packet = 0;
  int32_t start = 0;  // the packet that decoding starts from, or kDamaged
  int64_t time = 0;
  uint64_t checksum = 0;  // if the file was surveyed
};

// The facts about a video that have a fixed size.
struct IndexFacts {
  Size size;  // as stored, before any rotation
  int depth = 8;
  int channels = 3;
  int top_layer = 0;          // the highest temporal layer
  int64_t last_duration = 0;  // of the last frame
  bool is_surveyed = false;
};

struct VideoIndex : IndexFacts {
  Stream stream;
  std::vector<PacketEntry> packets;
  std::vector<FrameEntry> frames;
  std::vector<std::string> later_codec_headers;

  std::string stripped;  // what Matroska has taken from the start of each packet
  std::string prelude;   // units of the first packet that a start at a later key frame needs too
  std::string defect;    // why the frames after these cannot be read, if any are missing
  std::string damage;    // what the decoder said of the first damaged packet

  int64_t length() const { return std::ssize(frames); }

  // Times count from the first frame.
  double seconds_at(int64_t frame) const;
  double duration() const;

  // Throws an error that names the frame, unless it is there and whole.
  void require(int64_t frame) const;

  // Returns a packet as its decoder takes it, from its bytes in the file.
  std::string_view restore(std::string_view stored, std::string& scratch) const;
  std::string_view codec_header(int number) const;

  size_t bytes() const;
};

using IndexPointer = std::shared_ptr<const VideoIndex>;

// These two use the disk cache. Their errors give a cause, and the caller adds the file's name.
IndexPointer index_of(const VideoFile& file);
IndexPointer surveyed_index_of(const VideoFile& file);

}  // namespace stoker::video
