// What a source learns from its shards before it settles its fields.
#pragma once

#include <vector>

#include "record/shard/tar_outline.h"

namespace stoker {

// The first records that can be read, and any later ones in which a feature takes a new form.
std::vector<Record> read_examples(const ShardSet& shards, const TarOutlines* outlines = nullptr);

// The paths of some members of tar files, for choose_tar_keys(). They come from the scan, or from
// `examples` where the shards are streamed.
std::vector<std::string> example_paths(const ShardSet& shards, std::span<const Record> examples);

}  // namespace stoker
