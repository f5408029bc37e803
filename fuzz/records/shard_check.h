#pragma once

#include "../require.h"
#include "record/format/example.h"
#include "record/format/wire.h"
#include "record/shard/shard_index.h"

namespace stoker {

// Scans `content` as a shard, and reads every record from a copy of exactly its size. Gives the
// number of records that were sound.
inline int64_t check_shard(const ShardFormat& format, FileBytes content) {
  const auto copy = [&](int64_t offset, int64_t count) {
    require(offset >= 0 && offset + count <= std::ssize(content), "reads stay inside the file");
    return Tensor::copy_of(DType::uint8, {count}, content.data() + offset);
  };
  ByteWindow exact(std::ssize(content), copy, 0, 0);
  ByteWindow buffered(std::ssize(content), copy, 700, 3000);
  const ShardIndex index = scan_shard(format, exact);
  const std::string stored = index.serialise();
  require(scan_shard(format, buffered).serialise() == stored, "buffering changes nothing");
  const std::optional<ShardIndex> loaded = ShardIndex::parse(as_file_bytes(stored));
  require(loaded && loaded->serialise() == stored, "an index survives being stored");

  int64_t sound = 0;
  for (int64_t number = 0; number < index.records(); ++number) {
    std::vector<Extent> extents;
    index.append_extents(number, extents);
    Record record;
    for (const Extent extent : extents) {
      require(extent.begin < extent.end, "a piece is not empty");
      record.chunks.push_back({extent.begin, copy(extent.begin, extent.end - extent.begin)});
    }
    try {
      format.parse(record);
      for (const Feature& feature : record.features) {
        for (const FileBytes string : values_of(feature).strings) {
          require(as_text(record.tensor_of(string).bytes()) == as_text(string), "views are true");
        }
      }
      ++sound;
    } catch (const Error& error) {
      require(error.kind() == ErrorKind::decode, "damage makes a bad sample");
    }
  }
  return sound;
}

}  // namespace stoker
