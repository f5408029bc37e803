// From what the user wrote to a list of shards, with all that the files beside them say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/fields/field_request.h"
#include "record/shard/shard_set.h"

namespace stoker {

struct Catalog {
  ShardList shards;
  std::vector<std::string> classes;
  std::vector<FieldRequest> described;  // the features that TFDS describes
  List packed_fields;                   // from a manifest
};

// Each pattern is as find_files() takes it; or the only one is a folder.
Catalog find_shards(const ShardFormat& format, const Storage& storage,
                    const std::vector<std::string>& patterns,
                    const std::optional<std::string>& split);

// Of a folder that TensorFlow Datasets wrote, or one whose versions lie below it.
std::optional<Catalog> read_tfds_folder(const Storage& storage, const std::string& folder,
                                        const std::optional<std::string>& split);

}  // namespace stoker
