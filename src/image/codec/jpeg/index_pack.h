// The stored form of seek indexes, many to a file. docs/jpeg.md describes it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "image/codec/bytes.h"
#include "image/codec/jpeg/seek_index.h"

namespace stoker::jpeg {

inline constexpr int kPackVersion = 1;
inline constexpr size_t kPackHeaderBytes = 16;

struct KeyedIndex {
  uint64_t key = 0;  // the hash of the JPEG
  std::shared_ptr<const SeekIndex> index;
};

// Where one index lies in a pack.
struct PackEntry {
  uint64_t key = 0;
  uint32_t offset = 0;
  uint32_t size = 0;
};

// What an index adds to a pack.
size_t packed_bytes(const SeekIndex& index);

std::vector<uint8_t> write_pack(std::span<const KeyedIndex> indexes);

// The three readers give nothing for bytes that are damaged or of another version.

// From the first kPackHeaderBytes, the size of the pack's head: its header and its directory.
std::optional<size_t> read_head_size(FileBytes header, size_t pack_bytes);
std::optional<std::vector<PackEntry>> read_directory(FileBytes head, size_t pack_bytes);
std::optional<SeekIndex> read_index(FileBytes entry, uint64_t key);

}  // namespace stoker::jpeg
