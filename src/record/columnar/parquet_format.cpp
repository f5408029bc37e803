#include "record/columnar/parquet_format.h"

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "record/columnar/thrift_reader.h"

namespace stoker {
namespace {

constexpr int64_t kByteArrayType = 6;
constexpr int64_t kMostRowsInChunk = 64 << 20;
enum Encoding : uint8_t { kPlain = 0, kPlainDictionary = 2, kRuns = 3, kPacked = 4, kIndices = 8 };

int64_t count_in(ThriftReader& reader, int64_t most = int64_t{1} << 60) {
  const int64_t count = reader.integer();
  if (count < 0 || count > most) {
    fail(ErrorKind::decode, "the Parquet metadata gives a size or count of {}", count);
  }
  return count;
}

void read_column_metadata(ThriftReader& reader, ChunkPlace& place) {
  bool is_supported = true;
  int64_t dictionary = 0;
  reader.read_struct([&](int64_t id) {
    if (id == 1) is_supported &= reader.integer() == kByteArrayType;
    if (id == 2) {
      reader.read_list([&](int64_t) {
        constexpr std::array kKnown = {kPlain, kPlainDictionary, kRuns, kPacked, kIndices};
        is_supported &= is_among(reader.integer(), kKnown);
      });
    }
    if (id == 4) place.codec = count_in(reader, UINT8_MAX);
    if (id == 6) place.uncompressed_size = count_in(reader);
    if (id == 7) place.size = count_in(reader);
    if (id == 9) place.offset = count_in(reader);
    if (id == 11) dictionary = count_in(reader);
  });
  if (dictionary > 0) place.offset = std::min(place.offset, dictionary);
  const auto codec = static_cast<ParquetCodec>(place.codec);
  place.is_supported = is_supported && codec <= ParquetCodec::lz4 && codec != ParquetCodec::lzo &&
                       codec != ParquetCodec::hadoop_lz4;
}

ChunkPlace read_row_group(ThriftReader& reader, int64_t leaf) {
  ChunkPlace place;
  const auto read_chunk = [&](int64_t id) {
    if (id == 3) read_column_metadata(reader, place);
    if (id == 4) place.index_offset = count_in(reader);
    if (id == 5) place.index_size = count_in(reader, INT32_MAX);
  };
  reader.read_struct([&](int64_t id) {
    if (id == 3) place.rows = count_in(reader);
    if (id != 1) return;
    reader.read_list([&](int64_t column) {
      if (column == leaf) reader.read_struct(read_chunk);
    });
  });
  if (place.rows > kMostRowsInChunk) place.is_supported = 0;
  return place;
}

// The three kinds of page number their fields differently, apart from the first.
void read_page_details(ThriftReader& reader, PageHeader& header, bool is_v2) {
  reader.read_struct([&](int64_t id) {
    if (id == 1) header.values = count_in(reader, kMostRowsInChunk);
    if (id == (is_v2 ? 4 : 2)) {
      const int64_t encoding = reader.integer();
      header.holds_indices = encoding == kPlainDictionary || encoding == kIndices;
      if (encoding != kPlain && !header.holds_indices) {
        fail(ErrorKind::decode, "the page has encoding {}, which the footer does not list",
             encoding);
      }
    }
    if (is_v2 && id == 5) header.levels_size = count_in(reader, INT32_MAX);
    if (is_v2 && id == 7) header.is_compressed = reader.flag();
  });
}

}  // namespace

std::vector<ChunkPlace> parse_chunk_places(std::span<const uint8_t> footer, int64_t leaf) {
  ThriftReader reader(footer);
  std::vector<ChunkPlace> places;
  reader.read_struct([&](int64_t id) {
    if (id == 4) reader.read_list([&](int64_t) { places.push_back(read_row_group(reader, leaf)); });
  });
  return places;
}

std::vector<PageLocation> parse_offset_index(std::span<const uint8_t> bytes) {
  ThriftReader reader(bytes);
  std::vector<PageLocation> pages;
  const auto read_location = [&](int64_t) {
    PageLocation& page = pages.emplace_back();
    reader.read_struct([&](int64_t id) {
      if (id == 1) page.offset = count_in(reader);
      if (id == 2) page.size = count_in(reader, INT32_MAX);
      if (id == 3) page.first_row = count_in(reader);
    });
  };
  reader.read_struct([&](int64_t id) {
    if (id == 1) reader.read_list(read_location);
  });
  return pages;
}

std::optional<PageHeader> parse_page_header(std::span<const uint8_t> bytes) try {
  ThriftReader reader(bytes);
  PageHeader header;
  bool has_details = false;
  reader.read_struct([&](int64_t id) {
    if (id == 1) header.type = static_cast<PageHeader::Type>(count_in(reader, 3));
    if (id == 2) header.uncompressed_size = count_in(reader, INT32_MAX);
    if (id == 3) header.stored_size = count_in(reader, INT32_MAX);
    if (id == 5 || id == 7 || id == 8) read_page_details(reader, header, id == 8);
    has_details |= id >= 5 && id <= 8;
  });
  if (!has_details || header.levels_size > std::min(header.stored_size, header.uncompressed_size)) {
    fail(ErrorKind::decode, "the page's header is damaged");
  }
  header.size = reader.position();
  return header;
} catch (const ThriftReader::CutShort&) {
  return std::nullopt;
}

std::vector<uint32_t> decode_runs(std::span<const uint8_t> bytes, int width, int64_t count) {
  if (width > 32) fail(ErrorKind::decode, "the page has numbers of {} bits", width);
  ThriftReader reader(bytes);  // for its varints
  std::vector<uint32_t> numbers;
  while (std::ssize(numbers) < count) {
    const uint64_t header = reader.varint();
    const uint64_t left = count - numbers.size();
    uint64_t bits = 0;
    if (header % 2 == 0) {
      for (int shift = 0; shift < width; shift += 8) bits |= uint64_t{reader.byte()} << shift;
      numbers.insert(numbers.end(), std::min(header / 2, left), static_cast<uint32_t>(bits));
      continue;
    }
    int held = 0;
    for (uint64_t i = std::min(std::min(header / 2, left) * 8, left); i > 0; --i) {
      for (; held < width; held += 8) bits |= uint64_t{reader.byte()} << held;
      numbers.push_back(static_cast<uint32_t>(bits & ((uint64_t{1} << width) - 1)));
      bits >>= width;
      held -= width;
    }
  }
  return numbers;
}

}  // namespace stoker
