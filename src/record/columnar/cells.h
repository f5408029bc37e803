#pragma once

#include <cstring>
#include <functional>
#include <optional>

#include "record/columnar/page_cache.h"
#include "record/columnar/parquet_format.h"
#include "record/columnar/spill_space.h"
#include "record/shard/shard_layout.h"
#include "storage/chunk.h"
#include "storage/disk_cache.h"
#include "storage/file_range.h"

namespace stoker {

// What the columns of one source share.
struct ColumnContext {
  StoragePointer storage;
  std::function<Tensor(ParquetCodec, const Tensor& stored, int64_t size)> decompress;
  DiskCache disk_cache = DiskCache();
  PageCache pages{kPageCacheBytes};
  SpillSpace spill = {};
  std::timed_mutex spilling = {};  // so that one large page is in memory at a time
};

// One column's values in some consecutive rows. Any number of threads may read them.
class Cells {
 public:
  virtual ~Cells() = default;

  // Empty for a null. An error gives the cause; the caller adds the file, the row and the column.
  virtual std::optional<Tensor> read(int64_t row, BufferPool& buffers) = 0;

  // Whether values lie in the file as they are. If one does not after all, its range has no
  // storage.
  virtual bool has_ranges() const { return false; }
  virtual FileRange range_of(int64_t /*row*/) { return {}; }

  // Asks that remote values be found one by one, as local ones are, which suits large values. Call
  // it before the first read.
  virtual void fetch_singly() {}

  // The bytes that are held in memory to read one row, or 0 if a row is read by itself.
  virtual int64_t page_bytes() = 0;

  // Asks that each page be copied to the temporary file, and its rows read from there. Call it
  // before the first read.
  virtual void spill_pages() {}
};

// A sample gets a copy, so that it does not keep its whole page in memory while it waits.
inline Tensor copy_of_part(const Tensor& bytes, int64_t offset, int64_t count,
                           BufferPool& buffers) {
  Tensor copy = buffers.lease_bytes(count);
  if (count > 0) std::memcpy(copy.data, bytes.data + offset, count);
  return copy;
}

}  // namespace stoker
