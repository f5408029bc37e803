// One sample as a shard stores it: named features, which are decoded only when they are asked for.
#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "image/codec/bytes.h"
#include "storage/chunk.h"

namespace stoker {

struct Feature {
  enum class Encoding : uint8_t {
    file,      // a tar member: one string
    values,    // a tf.train.Feature
    sequence,  // a tf.train.FeatureList
  };

  std::string_view key;
  Encoding encoding;
  FileBytes bytes;
};

struct Record {
  std::vector<Chunk> chunks;            // what the features point into
  std::forward_list<std::string> made;  // and the texts that the parser had to put together
  std::vector<Feature> features;

  bool is_raw = false;  // asks the parser for the bytes as they are, as the one feature "record"

  // Keeps the lists' memory.
  void clear() {
    chunks.clear();
    made.clear();
    features.clear();
  }

  // Of several with one key, the last counts.
  const Feature* find(std::string_view key) const;

  // Shares the chunks' memory where it can.
  Tensor tensor_of(FileBytes bytes) const;
};

enum class ValueType : uint8_t { none, bytes, floats, integers };
STOKER_NAMES(ValueType, "nothing", "bytes", "floats", "integers")

struct FeatureValues {
  ValueType type = ValueType::none;
  std::vector<FileBytes> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
  bool is_sequence = false;
  bool is_default = false;          // they stand in for a feature that the record lacks
  std::vector<int64_t> step_sizes;  // how many of the values each step of a sequence has

  int64_t size() const { return std::ssize(strings) + std::ssize(floats) + std::ssize(integers); }

  // Keeps the lists' memory.
  void clear() {
    type = ValueType::none;
    is_sequence = is_default = false;
    strings.clear();
    floats.clear();
    integers.clear();
    step_sizes.clear();
  }
};

}  // namespace stoker
