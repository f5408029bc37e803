// The disk cache, which holds all that stoker keeps between runs.
//
// Every entry can be computed again, so a missing or damaged one costs only time. Any number of
// threads and processes may share the folder. Readers take no lock, because an entry is written
// under a draft name and then renamed. Writers lock a small file that holds the total size, and
// delete the least recently used entries to stay under the limit. Only the samples of cache() are
// written in place; see shared_blobs.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/cache_files.h"
#include "storage/cache_folder.h"
#include "storage/file.h"
#include "storage/size_ledger.h"

namespace stoker {

struct CacheKey {
  CacheKind kind;
  uint64_t subject;  // This is a hash of what the entry is about, such as a file's address.
  uint64_t version;  // An entry replaces those of the subject's other versions.
};

class DiskCache {
 public:
  // An empty `folder` gives a cache that holds nothing. Throws if STOKER_CACHE_LIMIT is not a size.
  explicit DiskCache(std::string folder = cache_folder());

  const std::string& folder() const { return folder_; }

  // Returns STOKER_CACHE_LIMIT in bytes, or else a default that suits the disk.
  int64_t limit() const;
  bool is_off() const { return folder_.empty() || given_limit_ == 0; }

  // These keep small entries whole, under a checksum. They never throw.
  std::optional<Tensor> load(const CacheKey& key) const;
  void store(const CacheKey& key, std::span<const uint8_t> bytes) const;

  // These are for entries that are read in parts, which must check their own content.
  std::string folder_of(CacheKind kind) const;
  std::string path_of(const CacheKey& key) const;
  bool publish(DraftFile& draft) const;  // Returns false if no room can be made.

  // Makes room for an entry that is in use to grow in place, and returns whether it may.
  bool reserve(const SizeLedger& ledger, int64_t size, int64_t new_size) const;

  // Returns the entries that were deleted, and throws if one could not be.
  std::vector<CacheFile> clear() const;

 private:
  int64_t limit_given_usage(int64_t used) const;
  int64_t usage(const SizeLedger& ledger) const;
  bool make_room(const SizeLedger& ledger, int64_t& used, int64_t bytes, int64_t limit) const;

  std::string folder_;
  std::optional<int64_t> given_limit_;
};

}  // namespace stoker
