// The parts of Parquet that say where a column's values lie. pyarrow reads everything else.
// Each function throws a decode error that gives the cause; the caller adds the file's name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace stoker {

// The numbers are Parquet's.
enum class ParquetCodec : uint8_t { none, snappy, gzip, lzo, brotli, hadoop_lz4, zstd, lz4 };

// One column of one row group.
struct ChunkPlace {
  int64_t rows = 0;
  int64_t offset = 0;
  int64_t size = 0;
  int64_t uncompressed_size = 0;
  int64_t codec = 0;
  int64_t index_offset = 0;  // of the list of its pages, which not every writer adds
  int64_t index_size = 0;
  int64_t is_supported = 0;  // ParquetChunk can read its type, encodings and compression
};

// The chunks of leaf column number `leaf`. `footer` is the file's FileMetaData.
std::vector<ChunkPlace> parse_chunk_places(std::span<const uint8_t> footer, int64_t leaf);

struct PageLocation {
  int64_t offset = 0;
  int64_t size = 0;  // with the header
  int64_t first_row = 0;
};

std::vector<PageLocation> parse_offset_index(std::span<const uint8_t> bytes);

struct PageHeader {
  enum class Type : uint8_t { data, index, dictionary, data_v2 };

  Type type = Type::data;
  int64_t size = 0;  // of the header itself
  int64_t stored_size = 0;
  int64_t uncompressed_size = 0;
  int64_t values = 0;  // with the nulls
  bool holds_indices = false;

  // A version 2 page starts with its definition levels, which are never compressed.
  int64_t levels_size = 0;
  bool is_compressed = true;
};

// Empty if the header goes on beyond `bytes`.
std::optional<PageHeader> parse_page_header(std::span<const uint8_t> bytes);

// `count` numbers of `width` bits, in Parquet's mixture of runs and packed groups.
std::vector<uint32_t> decode_runs(std::span<const uint8_t> bytes, int width, int64_t count);

}  // namespace stoker
