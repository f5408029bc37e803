// What `stoker pack` leaves beside its shards: stoker-shards.json names them, their record counts,
// the classes and the fields, and stoker-shards.index holds their offsets, so that nothing has to
// be scanned.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/shard/shard_index.h"
#include "storage/storage.h"

namespace stoker {

inline constexpr std::string_view kManifestName = "stoker-shards.json";
inline constexpr std::string_view kManifestIndexName = "stoker-shards.index";

struct Manifest {
  struct Entry {
    std::string name;
    int64_t records = 0;
    int64_t bytes = 0;
    std::optional<ShardIndex> index;  // empty if the index file is missing or damaged
  };

  std::string shard_format;
  std::vector<std::string> classes;
  List fields;  // as packed_fields.h describes them; there may be none
  std::vector<Entry> shards;
};

std::optional<Manifest> read_manifest(const Storage& storage, std::string_view folder);

// Scans the named shards of a local folder, and writes both files.
void write_manifest(const ShardFormat& format, const std::string& folder,
                    const std::vector<std::string>& names, const std::vector<std::string>& classes,
                    const List& fields);

// The content of a JSON file that may not be there. Errors name it.
std::optional<Value> read_json_if_present(const Storage& storage, const std::string& path);

}  // namespace stoker
