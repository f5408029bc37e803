#pragma once

#include <span>
#include <vector>

#include "video/index.h"

namespace stoker::video {

// Consecutive packets that are decoded in one go, from a key frame to the last that is needed.
struct Run {
  int32_t first = 0;
  int32_t last = 0;
};

// The frames that are wanted of one video, with the bytes that they need. Several clips may share
// one, and are then decoded together. One thread at a time may use it.
class Selection {
 public:
  Selection(VideoFile file, IndexPointer index);

  const VideoFile& file() const { return file_; }
  const VideoIndex& index() const { return *index_; }
  const IndexPointer& shared_index() const { return index_; }

  // No other selection has this number, nor has this one after a change.
  uint64_t serial() const { return serial_; }

  // Adds frames, in rising order. Throws for one that is missing or known to be damaged.
  void want(std::span<const int64_t> frames);

  const std::vector<int64_t>& wanted() const { return wanted_; }

  // The frame that was added last. Clips are decoded in their order, so the work ends with it.
  int64_t last_asked() const { return last_asked_; }

  // Reads their packets now, up to a limit, and returns the number of bytes that were new.
  int64_t read_ahead(BufferPool* buffers);

  // The run that gives `frame`, and as many of the wanted frames after it as follow without a seek.
  // They are returned in `frames`.
  Run run_from(int64_t frame, std::vector<int64_t>& frames) const;

  // Valid until the next call.
  std::string_view packet(int32_t number);

  // For when decoding has not gone as the index says. Frames that prove bad are wanted no more.
  void survey();

 private:
  struct Chunk {
    int64_t offset;
    Tensor bytes;
  };

  const Chunk* chunk_with(const PacketEntry& packet) const;

  VideoFile file_;
  IndexPointer index_;
  uint64_t serial_;
  std::vector<int64_t> wanted_;  // sorted, and each once
  int64_t last_asked_ = -1;
  std::vector<Chunk> chunks_;
  int64_t bytes_read_ = 0;
  BlockReader rest_{file_};
  std::string scratch_;
};

}  // namespace stoker::video
