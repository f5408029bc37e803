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

// The seek indexes of one source's JPEGs, in memory and in the disk cache, where other processes
// and later runs find them. Any thread may call anything. Trouble with the cache is never an error:
// it only means that indexes are built again.
class SeekIndexStore {
 public:
  struct Counters {
    int64_t hits = 0;        // look-ups that found an index,
    int64_t disk_reads = 0;  // and those of them that had to read it
    int64_t misses = 0;
    int64_t built = 0;    // indexes inserted
    int64_t entries = 0;  // indexes known now, in memory or on disk
    int64_t memory_bytes = 0;
    int64_t disk_bytes = 0;
    int64_t damaged_packs = 0;
    int64_t failed_writes = 0;
  };

  // With an empty `cache_folder` nothing touches the disk. `source_identity` only groups the files
  // there: no index depends on it to be right. Indexes beyond the cap are read at each use.
  SeekIndexStore(const std::string& cache_folder, std::string_view source_identity,
                 int64_t memory_cap_bytes = kDefaultSeekIndexMemory);
  ~SeekIndexStore();  // flushes

  // A hash of the whole file, so that no index outlives a change to it.
  static uint64_t key_of(std::span<const uint8_t> file);

  std::shared_ptr<const jpeg::SeekIndex> find(uint64_t key);
  void insert(uint64_t key, std::shared_ptr<const jpeg::SeekIndex> index);

  // Writes the indexes that the disk lacks, and takes note of those that others wrote. Call it when
  // an epoch ends; it also happens whenever 16 MB are waiting.
  void flush();

  Counters counters() const;
  std::string folder() const;            // where this source's packs go
  std::string last_write_error() const;  // empty unless a write has failed

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker
