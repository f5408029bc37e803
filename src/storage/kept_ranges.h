// Keeps copies of files that are read in parts, as cache() does for videos.
#pragma once

#include "base/system/process_local.h"
#include "storage/file_range.h"

namespace stoker {

// The copies go in pieces to a file that the machine's processes share, or else to this process's
// own memory and disk. It is thread-safe.
class KeptRanges : public std::enable_shared_from_this<KeptRanges> {
 public:
  // `identity` names the shared file, and `files` is about how many there are.
  KeptRanges(uint64_t identity, int64_t files, int64_t memory_budget, int64_t disk_budget);
  KeptRanges(const KeptRanges&) = delete;
  KeptRanges& operator=(const KeptRanges&) = delete;
  ~KeptRanges();

  // The same bytes, read from a copy. A read that finds none copies what lies around it, if the
  // budget has room.
  FileRange keep(FileRange range);

 private:
  class Pieces;
  class KeptFile;

  const uint64_t identity_;
  const int64_t files_;
  const int64_t memory_budget_;
  const int64_t disk_budget_;
  ProcessLocal<Pieces> pieces_;
};

}  // namespace stoker
