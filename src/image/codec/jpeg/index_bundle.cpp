#include "image/codec/jpeg/index_bundle.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

namespace stoker::jpeg {
namespace {

static_assert(std::endian::native == std::endian::little,
              "bundles are copied as they lie in memory");

struct StoredHeader {
  char magic[7] = {'S', 'T', 'K', 'S', 'E', 'E', 'K'};
  uint8_t version = kBundleVersion;
  uint32_t count = 0;
  uint32_t directory_checksum = 0;
};

struct [[gnu::packed]] StoredListing {
  uint64_t key;
  uint32_t size;
};

struct StoredIndex {
  uint64_t checksum;  // of all that follows, the points too, seeded with the key
  uint32_t scan_end;  // 0 for a progressive file
  int32_t segment_mcus;
};

static_assert(sizeof(StoredHeader) == kBundleHeaderBytes && sizeof(StoredListing) == 12 &&
              sizeof(StoredIndex) == 16 && sizeof(SeekPoint) == 10);

template <class T>
T load_stored(FileBytes bytes, size_t offset = 0) {
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

template <class T>
void put_stored(std::vector<uint8_t>& bundle, size_t offset, const T& value) {
  std::memcpy(&bundle[offset], &value, sizeof value);
}

uint32_t directory_checksum(FileBytes head) {
  const FileBytes directory = head.subspan(kBundleHeaderBytes);
  return static_cast<uint32_t>(XXH3_64bits(directory.data(), directory.size()));
}

uint64_t index_checksum(FileBytes entry, uint64_t key) {
  const FileBytes checked = entry.subspan(sizeof(uint64_t));
  return XXH3_64bits_withSeed(checked.data(), checked.size(), key);
}

FileBytes point_bytes(const SeekIndex& index) {
  if (index.points.empty()) return index.scan_points;
  return {reinterpret_cast<const uint8_t*>(index.points.data()),
          index.points.size() * sizeof(SeekPoint)};
}

}  // namespace

size_t stored_bytes(const SeekIndex& index) {
  return sizeof(StoredListing) + sizeof(StoredIndex) + point_bytes(index).size();
}

std::vector<uint8_t> write_bundle(std::span<const KeyedIndex> indexes) {
  size_t total = kBundleHeaderBytes;
  for (const KeyedIndex& keyed : indexes) total += stored_bytes(*keyed.index);
  std::vector<uint8_t> bundle(total);

  size_t listing = kBundleHeaderBytes;
  size_t offset = listing + indexes.size() * sizeof(StoredListing);
  for (const auto& [key, index] : indexes) {
    const size_t size = stored_bytes(*index) - sizeof(StoredListing);
    put_stored(bundle, listing, StoredListing{key, static_cast<uint32_t>(size)});
    put_stored(bundle, offset, StoredIndex{0, index->scan_end, index->segment_mcus});
    std::ranges::copy(point_bytes(*index), bundle.data() + offset + sizeof(StoredIndex));
    put_stored(bundle, offset, index_checksum({&bundle[offset], size}, key));
    listing += sizeof(StoredListing);
    offset += size;
  }
  put_stored(bundle, 0,
             StoredHeader{.count = static_cast<uint32_t>(indexes.size()),
                          .directory_checksum = directory_checksum({bundle.data(), listing})});
  return bundle;
}

std::optional<size_t> read_head_size(FileBytes header, size_t bundle_bytes) {
  const StoredHeader expected;
  if (header.size() < kBundleHeaderBytes || bundle_bytes > std::numeric_limits<uint32_t>::max() ||
      std::memcmp(header.data(), &expected, offsetof(StoredHeader, count)) != 0) {
    return std::nullopt;
  }
  const size_t size =
      kBundleHeaderBytes + size_t{load_stored<StoredHeader>(header).count} * sizeof(StoredListing);
  return size <= bundle_bytes ? std::optional(size) : std::nullopt;
}

std::optional<std::vector<BundleEntry>> read_directory(FileBytes head, size_t bundle_bytes) {
  if (read_head_size(head, bundle_bytes) != head.size() ||
      load_stored<StoredHeader>(head).directory_checksum != directory_checksum(head)) {
    return std::nullopt;
  }
  std::vector<BundleEntry> entries;
  size_t offset = head.size();
  for (size_t at = kBundleHeaderBytes; at < head.size(); at += sizeof(StoredListing)) {
    const auto listing = load_stored<StoredListing>(head, at);
    entries.push_back({listing.key, static_cast<uint32_t>(offset), listing.size});
    offset += listing.size;
  }
  if (offset != bundle_bytes) return std::nullopt;
  return entries;
}

std::optional<SeekIndex> read_index(FileBytes entry, uint64_t key) {
  if (entry.size() <= sizeof(StoredIndex)) return std::nullopt;
  const auto stored = load_stored<StoredIndex>(entry);
  const FileBytes points = entry.subspan(sizeof(StoredIndex));
  if (stored.checksum != index_checksum(entry, key)) return std::nullopt;
  if (stored.scan_end == 0)
    return SeekIndex{stored.segment_mcus, 0, {}, {points.begin(), points.end()}};
  if (points.size() % sizeof(SeekPoint) != 0) return std::nullopt;
  SeekIndex index{stored.segment_mcus, stored.scan_end,
                  std::vector<SeekPoint>(points.size() / sizeof(SeekPoint))};
  std::memcpy(index.points.data(), points.data(), points.size());
  return index;
}

}  // namespace stoker::jpeg
