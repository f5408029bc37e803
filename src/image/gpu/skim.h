// Has the GPU build the seek indexes of some JPEGs, while the calling thread does something else.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "image/codec/jpeg/seek_index.h"
#include "image/gpu/device.h"

namespace stoker::device {

struct UnindexedFile {
  std::span<const uint8_t> bytes;
  jpeg::Header header;
};

class Skim {
 public:
  // Copies the files and queues the work. Those that do not fit in a lane's memory are left out.
  Skim(Device& device, std::span<const UnindexedFile> files);
  Skim(const Skim&) = delete;
  Skim& operator=(const Skim&) = delete;
  ~Skim();  // waits for the device, which may be writing to this object's memory

  // Waits for the device. Returns nothing for a file that was left out or declined.
  std::optional<jpeg::SeekIndex> index(size_t file);

 private:
  struct Entry {
    size_t task_at = 0;
    size_t result_at = 0;  // among the results
    size_t points = 0;     // 0 for a file that was left out
    int segment_mcus = 0;
  };

  void queue(SkimLane& lane, int frames, size_t result_bytes);
  void wait();

  std::vector<Entry> entries_;
  size_t results_at_ = 0;
  Tensor pinned_;  // as on the device: the frames, the tasks and then the results
  std::unique_ptr<Event> done_;
};

}  // namespace stoker::device
