// What TFRecord and tar files have in common: they are pieces laid end to end, and one or more
// pieces make a record.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/format/record.h"
#include "record/format/tar_keys.h"
#include "storage/byte_window.h"

namespace stoker {

inline constexpr int64_t kLargestRecord = int64_t{2} << 30;

struct Piece {
  int64_t end = 0;
  std::string damage;  // why it cannot be read, if its headers show that

  // Pieces with one key and different members belong together. With no key a piece stands alone.
  std::string key;
  std::vector<std::string> members;
};

struct ShardFormat {
  const char* name;    // in manifests and the cache
  const char* source;  // the function that opens such shards
  int64_t header_size;

  // Whether a file that starts with these bytes is of this format, and not compressed.
  bool (*recognises)(FileBytes start);

  // The piece that starts at `offset`, if any does. A damaged one reaches to the next sound one.
  std::optional<Piece> (*piece_at)(ByteWindow& file, int64_t offset);

  // Checks the record's chunks, one for each piece, and finds its features.
  void (*parse)(Record& record);

  bool is_tar() const { return std::string_view(name).starts_with("tar"); }
};

extern const ShardFormat kTfRecordFormat;
extern const ShardFormat kTarFormat;  // whose keys end at the first dot
const ShardFormat& tar_format_with(TarKeys keys);

// Whether the zero blocks that end a tar file follow the last piece, which ends at `offset`.
bool has_tar_end_marker(ByteWindow& file, int64_t offset);

// A TFRecord's length and its checksum come before the data, and another checksum after it.
inline constexpr int64_t kBytesBeforeTfRecord = 12;
inline constexpr int64_t kBytesAfterTfRecord = 4;

// The feature of a tar sample that holds the name its members share.
inline constexpr std::string_view kTarKeyFeature = "__key__";

// `data` with its length and checksums, as one record of a TFRecord file.
std::string frame_tfrecord(std::string_view data);

}  // namespace stoker
