// An Example does not say whether a feature is a number or a list that happens to hold one. So the
// scan that indexes a shard notes the first record in which each feature takes each form, and those
// records join the first ones in deciding what the fields are.
#pragma once

#include <unordered_map>
#include <vector>

#include "record/format/record.h"
#include "storage/byte_window.h"

namespace stoker {

struct FormSighting {
  uint64_t key = 0;  // the hash of a feature's key
  uint8_t form = 0;  // its type, and whether it has no value, one or several; or that it is absent
  int64_t record = 0;
};

class FormCensus {
 public:
  // Of the message between two offsets. It skips large values, and ignores what is no Example.
  void add(ByteWindow& file, int64_t begin, int64_t end, int64_t record);

  const std::vector<FormSighting>& sightings() const { return sightings_; }

 private:
  struct Seen {
    uint32_t forms = 0;  // a bit for each
    int64_t last_record = -1;
  };

  void add_features(ByteWindow& file, int64_t begin, int64_t end, int64_t record);
  void note(uint64_t key, Seen& seen, uint8_t form, int64_t record);

  std::unordered_map<uint64_t, Seen> seen_;
  std::vector<FormSighting> sightings_;
  FeatureValues values_;
  int64_t never_absent_ = 0;  // keys that every record so far has had
  int64_t failures_ = 0;
};

struct ShardSightings {
  int64_t first_record = 0;
  std::span<const FormSighting> sightings;
};

// Records of the shards, in order, that between them show every form of every feature.
std::vector<int64_t> records_showing_all_forms(std::span<const ShardSightings> shards);

}  // namespace stoker
