#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/export.h"
#include "stoker/op.h"
#include "stoker/value.h"

namespace stoker {

struct PipelineSpec;

// A source, an order and the work on each sample. It is an immutable value: each method gives a new
// pipeline that shares the opened source. Names and arguments are those of the Python package.
class STOKER_API Pipeline {
 public:
  static Pipeline open(const std::string& source, const Dict& arguments);
  Pipeline then(const std::string& step, const Dict& arguments) const;

  Pipeline shuffle(std::optional<int64_t> seed = std::nullopt) const;
  Pipeline take(int64_t count) const;
  Pipeline repeat(std::optional<int64_t> times = std::nullopt) const;
  Pipeline shard(int rank, int world) const;
  Pipeline map(const std::vector<Op>& ops) const;
  Pipeline select(const std::vector<std::string>& fields) const;
  Pipeline batch(int size, bool drop_last = false) const;

  // What a loader gives in an epoch: batches, or samples before batch(). Empty if it never ends.
  std::optional<int64_t> size() const;
  const std::vector<std::string>& classes() const;

  // {"format": "stoker-pipeline", "version": 2, "source": {...}, "steps": [{...}, ...],
  // "data": {...}}. Opening it fails if the source no longer matches "data", which may be left out.
  Value description() const;
  static Pipeline from_description(const Value& description);
  std::string to_json() const;
  static Pipeline from_json(std::string_view json);

  bool operator==(const Pipeline& other) const { return description() == other.description(); }

  // For the engine: PipelineSpec is not part of the installed API.
  explicit Pipeline(std::shared_ptr<const PipelineSpec> spec);
  const std::shared_ptr<const PipelineSpec>& spec() const { return spec_; }

 private:
  std::shared_ptr<const PipelineSpec> spec_;
};

STOKER_API Pipeline image_folder(const std::string& path, Dict options = {});

}  // namespace stoker
