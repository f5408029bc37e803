// A bundle is a cache file that holds many seek indexes. docs/jpeg.md gives its layout.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "image/codec/bytes.h"
#include "image/codec/jpeg/seek_index.h"

namespace stoker::jpeg {

inline constexpr int kBundleVersion = 1;
inline constexpr size_t kBundleHeaderBytes = 16;

struct KeyedIndex {
  uint64_t key = 0;  // the hash of the JPEG
  std::shared_ptr<const SeekIndex> index;
};

// Where one index lies in a bundle.
struct BundleEntry {
  uint64_t key = 0;
  uint32_t offset = 0;
  uint32_t size = 0;
};

// What an index adds to a bundle.
size_t stored_bytes(const SeekIndex& index);

std::vector<uint8_t> write_bundle(std::span<const KeyedIndex> indexes);

// The three readers return nothing for bytes that are damaged or of another version.

// Returns the size of the header and directory, given the first kBundleHeaderBytes.
std::optional<size_t> read_head_size(FileBytes header, size_t bundle_bytes);
std::optional<std::vector<BundleEntry>> read_directory(FileBytes head, size_t bundle_bytes);
std::optional<SeekIndex> read_index(FileBytes entry, uint64_t key);

}  // namespace stoker::jpeg
