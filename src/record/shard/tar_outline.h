// Reads the samples of tar files around their videos, which a clip needs only a part of.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "record/shard/shard_set.h"

namespace stoker {

struct TarOutline {
  struct Video {
    std::string_view feature;
    Extent content;
  };

  Record record;  // whose videos are features with no bytes
  std::vector<Video> videos;
};

// Remembers the outlines, so that a later epoch fetches nothing but clips. It is thread-safe.
class TarOutlines {
 public:
  TarOutlines(const ShardSet& shards, TarKeys keys) : shards_(shards), keys_(keys) {}

  // Whether the first samples have videos, and are too large to be read whole without loss.
  bool are_worth_using() const;

  TarOutline read(int64_t index) const;
  std::shared_ptr<const TarOutline> of(int64_t index) const;

 private:
  const ShardSet& shards_;
  TarKeys keys_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<int64_t, std::shared_ptr<const TarOutline>> known_;
  mutable size_t known_bytes_ = 0;
};

}  // namespace stoker
