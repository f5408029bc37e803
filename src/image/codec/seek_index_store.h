#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace stoker {

namespace jpeg {
struct SeekIndex;
}

inline constexpr int64_t kDefaultSeekIndexMemory = int64_t{1} << 30;

// Keeps the seek indexes of one source's JPEGs in memory and in the disk cache. It is thread-safe.
//
// An index is keyed by a hash of its file's content, so it can never be stale. New indexes are
// written out together, as a bundle. A bundle never changes and is named by its own hash, so
// processes need no lock: at worst two bundles hold the same index. On a miss the folder is listed
// again, at most once a second. Cache failures are never errors; the indexes are just rebuilt.
class SeekIndexStore {
 public:
  struct Counters {
    int64_t hits = 0;        // look-ups that found an index
    int64_t disk_reads = 0;  // hits that had to read the disk
    int64_t misses = 0;
    int64_t built = 0;    // indexes inserted
    int64_t entries = 0;  // indexes known now, in memory or on disk
    int64_t memory_bytes = 0;
    int64_t disk_bytes = 0;
    int64_t damaged_bundles = 0;
    int64_t failed_writes = 0;
  };

  // An empty `cache_folder` keeps everything in memory. `source_identity` only chooses the
  // sub-folder. Indexes that exceed the memory cap are read from disk at each use.
  SeekIndexStore(const std::string& cache_folder, std::string_view source_identity,
                 int64_t memory_cap_bytes = kDefaultSeekIndexMemory);
  ~SeekIndexStore();  // flushes

  static uint64_t key_of(std::span<const uint8_t> file);

  std::shared_ptr<const jpeg::SeekIndex> find(uint64_t key);
  void insert(uint64_t key, std::shared_ptr<const jpeg::SeekIndex> index);

  // Writes the new indexes to disk, and discovers those that other processes wrote. Call it when an
  // epoch ends. It also runs whenever 16 MB are waiting.
  void flush();

  Counters counters() const;
  std::string folder() const;            // where this source's bundles go
  std::string last_write_error() const;  // empty unless a write has failed

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker
