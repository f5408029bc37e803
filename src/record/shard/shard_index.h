#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/format/shard_format.h"
#include "record/shard/form_census.h"

namespace stoker {

struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

// What a scan of a whole shard has seen of its content.
struct ShardSurvey {
  std::vector<FormSighting> forms;  // of a TFRecord file
  std::vector<std::string> paths;   // of some members of a tar file, if any has several dots
};

// Where a shard's records are: 8 bytes for each, while their members are adjacent.
struct ShardIndex {
  std::vector<int64_t> offsets = {0};  // piece i reaches from offsets[i] to offsets[i + 1]

  // Both are empty when each piece is a record.
  std::vector<uint32_t> pieces;       // sorted by record
  std::vector<uint32_t> record_ends;  // in `pieces`

  int64_t size = 0;  // of the file, once inflated
  bool is_compressed = false;
  std::string damage;  // the first that the headers show, with its place
  std::string loss;    // why records may be missing after the last
  std::optional<ShardSurvey> survey;

  int64_t records() const {
    return record_ends.empty() ? std::ssize(offsets) - 1 : std::ssize(record_ends);
  }
  void append_extents(int64_t record, std::vector<Extent>& extents) const;

  // With a version and a checksum.
  std::string serialise() const;

  // Empty unless `bytes` is sound and of a known version.
  static std::optional<ShardIndex> parse(FileBytes bytes);
};

ShardIndex scan_shard(const ShardFormat& format, ByteWindow& file);

// "record 7 at offset 1234".
std::string place_of(int64_t record, int64_t offset);

}  // namespace stoker
