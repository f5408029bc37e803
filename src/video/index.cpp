#include "video/index.h"

#include "base/fail.h"

namespace stoker::video {

double VideoIndex::seconds_at(int64_t frame) const {
  const auto ticks = static_cast<double>(frames[frame].time - frames.front().time);
  return ticks * stream.tick;
}

double VideoIndex::duration() const {
  return seconds_at(length() - 1) + static_cast<double>(last_duration) * stream.tick;
}

void VideoIndex::require(int64_t frame) const {
  if (frame >= length() && !defect.empty()) {
    fail(ErrorKind::decode, "frame {} cannot be read, as {} after its first {} frames.", frame,
         defect, length());
  }
  if (frame >= length()) {
    fail(ErrorKind::decode, "there is no frame {}; the video has {}.", frame, length());
  }
  if (frames[frame].start == FrameEntry::kDamaged) {
    fail(ErrorKind::decode, "frame {} is damaged, or is predicted from one that is ({}).", frame,
         damage);
  }
}

std::string_view VideoIndex::restore(std::string_view stored, std::string& scratch) const {
  return stripped.empty() ? stored : scratch.assign(stripped).append(stored);
}

std::string_view VideoIndex::codec_header(int number) const {
  return number == 0 ? stream.codec_header : later_codec_headers[number - 1];
}

size_t VideoIndex::bytes() const {
  return sizeof(*this) + packets.capacity() * sizeof(PacketEntry) +
         frames.capacity() * sizeof(FrameEntry) + stream.codec_header.size() + prelude.size();
}

}  // namespace stoker::video
