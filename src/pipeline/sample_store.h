// Where cache() keeps samples, and how it knows that they are current.
//
// Samples go to a file that the machine's processes share, or else to this process's own memory.
// Each is stored with a hash of what the source gave, and with the source's version of it, such as
// a file's size and times. As in Git's index, an equal version spares reading the source, and
// another version leads to comparing the content. So touching a file costs one read.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/system/system.h"
#include "sample/sample.h"
#include "storage/blob_cache.h"
#include "storage/shared_blobs.h"

namespace stoker {

struct CacheBudget {
  int64_t memory = 0;
  int64_t disk = 0;

  int64_t total() const { return memory + std::min(disk, INT64_MAX - memory); }
};

// It is thread-safe, and serves one process.
class SampleStore {
 public:
  // With no `identity`, nothing is shared.
  SampleStore(std::optional<uint64_t> identity, int64_t samples, size_t field_count,
              CacheBudget budget);

  // What is known about one sample before it is read.
  struct Entry {
    int64_t index = 0;
    std::optional<SharedBlobs::Slot> slot;
    std::optional<BlobOrigin> checked;  // what this process last found the source to hold

    bool exists() const { return slot || checked; }

    // The content's hash, if the version shows it. With no version, one check serves for the run.
    std::optional<uint64_t> content_at(uint64_t version) const;
  };

  Entry find(int64_t index);

  // Fills the sample's fields if the entry was made from `origin.content`.
  bool load(const Entry& entry, BlobOrigin origin, Sample& sample, BufferPool& buffers);

  // Whether a new sample of this size would be kept, or one as small as any so far.
  bool has_room_for(int64_t bytes);
  bool is_full() { return !has_room_for(smallest_); }

  // Whether keep() might store a sample of this size, perhaps in place of an earlier one.
  bool wants(int64_t index, int64_t bytes);
  void keep(const Sample& sample, BlobOrigin origin);

  // These carry a sample's origin from its reader to the op that keeps it. They go by address, as
  // two copies of one sample may be under way, with a change of its file between them.
  void hold_origin(const Sample& sample, std::optional<BlobOrigin> origin);
  std::optional<BlobOrigin> take_origin(const Sample& sample);

 private:
  void note_checked(int64_t index, BlobOrigin origin);

  const size_t field_count_;
  std::optional<SharedBlobs> shared_;
  std::optional<BlobCache> own_;
  BufferPool scratch_{{&map_pages, &unmap_pages, 4 << 20}};  // for blobs on their way to the file
  std::atomic<int64_t> smallest_ = 0;

  std::mutex mutex_;
  std::unordered_map<int64_t, BlobOrigin> checked_;
  std::unordered_map<const Sample*, std::optional<BlobOrigin>> held_;
};

}  // namespace stoker
