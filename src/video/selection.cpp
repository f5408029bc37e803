#include "video/selection.h"

#include <algorithm>
#include <atomic>

namespace stoker::video {
namespace {

constexpr int64_t kMostBytesAhead = 32 << 20;

// Reading across a gap of this size costs less than another request.
constexpr int64_t kLocalGap = 64 << 10;
constexpr int64_t kRemoteGap = 256 << 10;

// A surveyed frame may end in a later packet than its own, as a second field does.
constexpr int32_t kPacketsAfterSurveyedFrame = 2;

uint64_t new_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Selection::Selection(VideoFile file, IndexPointer index)
    : file_(std::move(file)), index_(std::move(index)), serial_(new_serial()) {}

void Selection::want(std::span<const int64_t> frames) {
  for (const int64_t frame : frames) index_->require(frame);
  wanted_.insert(wanted_.end(), frames.begin(), frames.end());
  std::ranges::inplace_merge(wanted_, wanted_.end() - std::ssize(frames));
  wanted_.erase(std::unique(wanted_.begin(), wanted_.end()), wanted_.end());
  if (!frames.empty()) last_asked_ = frames.back();
  serial_ = new_serial();
}

Run Selection::run_from(int64_t frame, std::vector<int64_t>& frames) const {
  index_->require(frame);
  const int32_t extra = index_->is_surveyed ? kPacketsAfterSurveyedFrame : 0;
  const auto last_packet = static_cast<int32_t>(index_->packets.size()) - 1;
  const FrameEntry& first = index_->frames[frame];
  Run run{first.start, first.packet};
  frames.assign(1, frame);
  for (auto next = std::ranges::upper_bound(wanted_, frame); next != wanted_.end(); ++next) {
    const FrameEntry& entry = index_->frames[*next];
    if (entry.start < run.first || entry.start > run.last + 1) break;
    run.last = std::max(run.last, entry.packet);
    frames.push_back(*next);
  }
  run.last = std::min(run.last + extra, last_packet);
  return run;
}

int64_t Selection::read_ahead(BufferPool* buffers) {
  if (file_.is_in_memory()) return std::exchange(bytes_read_, file_.size()) == 0 ? file_.size() : 0;
  const int64_t before = bytes_read_;
  const int64_t gap = file_.is_remote() ? kRemoteGap : kLocalGap;
  int64_t start = 0;
  int64_t end = 0;
  const auto read_range = [&] {
    if (end > start) chunks_.push_back({start, file_.read(start, end - start, buffers)});
    bytes_read_ += end - start;
  };
  std::vector<int64_t> frames;
  for (size_t i = 0; i < wanted_.size(); i += frames.size()) {
    const Run run = run_from(wanted_[i], frames);
    for (int32_t number = run.first; number <= run.last; ++number) {
      const PacketEntry& packet = index_->packets[number];
      if (bytes_read_ + end - start > kMostBytesAhead || chunk_with(packet) != nullptr) continue;
      if (end == start || packet.offset < start || packet.offset > end + gap) {
        read_range();
        start = end = packet.offset;
      }
      end = std::max(end, packet.end());
    }
  }
  read_range();
  return bytes_read_ - before;
}

const Selection::Chunk* Selection::chunk_with(const PacketEntry& packet) const {
  const auto found = std::ranges::find_if(chunks_, [&](const Chunk& chunk) {
    return packet.offset >= chunk.offset && packet.end() <= chunk.offset + chunk.bytes.shape[0];
  });
  return found != chunks_.end() ? &*found : nullptr;
}

std::string_view Selection::packet(int32_t number) {
  const PacketEntry& packet = index_->packets[number];
  const Chunk* chunk = chunk_with(packet);
  return index_->restore(
      chunk != nullptr ? chunk->bytes.text().substr(packet.offset - chunk->offset, packet.size)
                       : rest_.view(packet.offset, packet.size),
      scratch_);
}

void Selection::survey() {
  index_ = surveyed_index_of(file_);
  std::erase_if(wanted_, [&](int64_t frame) {
    return frame >= index_->length() || index_->frames[frame].start == FrameEntry::kDamaged;
  });
  serial_ = new_serial();
}

}  // namespace stoker::video
