#pragma once

#include <unordered_map>

#include "pipeline/metadata.h"

namespace stoker {

// The classes that some samples fall into, which users may name by label or by the source's name.
class Classes {
 public:
  Classes(const PipelineSpec& spec, const Value& by, std::span<const int64_t> samples,
          std::string_view owner);

  int64_t count() const { return std::ssize(categories_.values); }
  const std::vector<int64_t>& of_samples() const { return categories_.numbers; }

  // Null for a class of the source that none of these samples has. Throws for an unknown one.
  std::optional<int64_t> find(const Value& name);

  // The number of the samples with label -1, which are in no class.
  std::optional<int64_t> unlabelled() const { return unlabelled_; }

  std::string name_of_class(int64_t number) const;

 private:
  Categories categories_;
  ClassNames names_;
  std::string owner_;
  std::optional<int64_t> unlabelled_;
  std::unordered_map<std::string, std::optional<int64_t>> by_spelling_;
};

}  // namespace stoker
