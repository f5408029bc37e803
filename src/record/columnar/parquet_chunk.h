// Reads single values of a Parquet column of bytes, such as image files.
//
// A page holds each value after its length, or else holds indices into a dictionary page that
// does. So a walk from length to length gives an offset index. Each page is indexed when one of its
// rows is first read, and the disk cache keeps the index once every page has one.
//
// Local pages that are uncompressed or Snappy are then read in place, a value at a time. Any other
// page is fetched and decompressed whole, into the page cache or a temporary file, except that
// uncompressed videos are read in place wherever they are.
#pragma once

#include <array>

#include "record/columnar/cells.h"
#include "storage/byte_window.h"

namespace stoker {

class ParquetChunk final : public Cells {
 public:
  // `levels` is the column's highest definition level, which a value that is not null has.
  ParquetChunk(ColumnContext& context, const FileEntry& file, const ChunkPlace& place, int levels)
      : context_(context), file_(file), place_(place), levels_(levels) {}

  std::optional<Tensor> read(int64_t row, BufferPool& buffers) override;
  bool has_ranges() const override { return codec() == ParquetCodec::none && may_read_in_place(); }
  FileRange range_of(int64_t row) override;
  void fetch_singly() override { fetches_singly_ = codec() == ParquetCodec::none; }
  int64_t page_bytes() override;
  void spill_pages() override { spills_ = true; }

 private:
  enum class Route : uint8_t { unindexed, in_place, snappy_blocks, cached };

  struct PagePlace {
    int64_t offset = 0;
    uint32_t size = 0;  // with the header; 0 if there is no such page
    uint32_t first_row = 0;
    uint32_t values = 0;
    uint32_t content_start = 0;  // from `offset`
    uint32_t first_block = 0;    // in blocks_
    Route route = Route::unindexed;
    std::array<uint8_t, 3> unused = {};
  };

  // In a page's content, after decompression.
  struct ValuePlace {
    uint32_t offset = 0;
    uint32_t size : 30 = 0;
    uint32_t is_present : 1 = 0;
    uint32_t is_in_dictionary : 1 = 0;
  };

  class OpenPage;

  // These need the mutex.
  size_t page_of(int64_t row);
  void read_offset_index();
  void find_next_page();
  bool load_index();
  void save_index();

  std::pair<size_t, ValuePlace> find_value(int64_t row);  // with the number of the row's page
  void index_page(size_t number);
  std::vector<ValuePlace> find_values(OpenPage& page);
  Tensor read_value(size_t number, ValuePlace value, BufferPool& buffers);

  ParquetCodec codec() const { return static_cast<ParquetCodec>(place_.codec); }
  bool may_read_in_place() const;
  std::optional<CacheKey> cache_key() const;
  Tensor read_bytes(int64_t offset, int64_t count, BufferPool* buffers = nullptr) const;
  PageHeader header_at(int64_t offset) const;
  Tensor fetch_page(const PagePlace& page) const;
  Tensor decompress(const Tensor& stored, int64_t size) const;
  Page cached_page(const PagePlace& page);
  SpillSpace::Place spill(const PagePlace& page);  // with the context's turn to spill
  std::optional<SpillSpace::Place> spilled(const PagePlace& page);  // empty if the disk refuses

  ColumnContext& context_;
  const FileEntry& file_;
  const ChunkPlace place_;
  const int levels_;
  bool spills_ = false;
  bool fetches_singly_ = false;
  std::timed_mutex walking_;  // so that one thread makes the requests that index a remote page

  std::timed_mutex mutex_;
  std::vector<PagePlace> pages_;  // The first is the dictionary's.
  std::vector<ValuePlace> values_;
  std::vector<uint32_t> blocks_;        // where each Snappy block starts in its page's content
  std::vector<ValuePlace> dictionary_;  // until every page is indexed
  std::map<int64_t, SpillSpace::Place> spilled_;  // by the page's offset
  int64_t next_page_ = 0;                         // the offset after the pages found so far
  int64_t found_rows_ = 0;
  int64_t indexed_rows_ = 0;
};

}  // namespace stoker
