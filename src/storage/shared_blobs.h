// Numbered blobs in one file of the disk cache, which all of a user's processes read and write.
//
// The file is a header, a table with a slot for each number, and then the blobs. A writer takes
// space and fills in the slot under the disk cache's lock, and writes the blob after releasing it.
// Readers take no lock, and check a checksum at every read. So a blob that is half written,
// overwritten or damaged is only a miss, and the next writer repairs it in place.
//
// No blob is evicted for another: under a shuffle that would only trade one hit for another. The
// disk cache evicts the file as a whole, but not while a process has it open.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "base/memory/buffer_pool.h"
#include "stoker/error.h"
#include "storage/disk_cache.h"

namespace stoker {

// What a blob was made from.
struct BlobOrigin {
  uint64_t content = 0;  // a hash of the bytes
  uint64_t version = 0;  // a cheaper mark that stands for those bytes, or 0
};

// It is thread-safe. A forked child needs an object of its own.
class SharedBlobs {
 public:
  struct Slot {
    int64_t number;
    BlobOrigin origin;
    int64_t offset;
    int64_t size;      // of the blob
    int64_t capacity;  // of the space at `offset`
  };

  enum class Outcome : uint8_t { kept, over_budget, unavailable };

  // `subject` names the file. This object adds no blob that would take all of them over `budget`.
  SharedBlobs(DiskCache cache, uint64_t subject, int64_t count, int64_t budget);
  SharedBlobs(const SharedBlobs&) = delete;
  SharedBlobs& operator=(const SharedBlobs&) = delete;
  ~SharedBlobs();

  std::optional<Slot> find(int64_t number) const;
  std::optional<Tensor> load(const Slot& slot, BufferPool& buffers) const;

  // Whether keep() is worth trying for a new number.
  Outcome forecast(int64_t bytes) const;

  // Replaces the number's earlier blob. It warns once if the disk cache refuses, and never throws.
  Outcome keep(int64_t number, BlobOrigin origin, const Tensor& blob);

  // Records that a blob's content is now known by another version.
  void set_version(Slot slot, uint64_t version);

 private:
  struct Header {
    int64_t used = 0;    // bytes after the table
    int64_t wasted = 0;  // those of them that no slot points to
  };

  void open_file();
  int64_t current_file_size();
  Header read_header() const;
  std::optional<Slot> slot_for(int64_t number) const;
  void write_slot(int64_t number, const std::optional<Slot>& slot) const;
  void write(int64_t offset, const void* bytes, size_t count) const;
  std::optional<Slot> take_space(const SizeLedger& ledger, int64_t number, int64_t size);
  void grow(const SizeLedger& ledger, int64_t size, int64_t needed) const;
  uint64_t checksum(const Slot& slot, const Tensor& blob) const;
  int64_t slot_offset(int64_t number) const;
  bool is_resting() const;
  void rest(const Error& cause);

  const DiskCache cache_;
  const int64_t budget_;
  const int64_t slots_;
  const int64_t data_start_;
  const uint64_t subject_;
  const std::string path_;

  std::atomic<int> descriptor_ = -1;
  std::atomic<int64_t> resting_until_ = 0;  // Nothing is written for a while after a failure.
  std::mutex mutex_;  // spares this process's threads from polling the lock between processes
  bool was_locked_out_ = false;
};

}  // namespace stoker
