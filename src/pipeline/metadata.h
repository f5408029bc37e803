// What a step may ask about samples before any is loaded: their labels, lengths and names.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "pipeline/pipeline_spec.h"

namespace stoker {

// Values that had to be read from the samples, by column and sample number; null until read.
class MetadataCache {
 public:
  std::mutex mutex;
  std::map<std::string, List> columns;
};

// The pipeline's samples, in the source's order. Throws unless each comes once an epoch.
std::vector<int64_t> distinct_samples(const PipelineSpec& spec, std::string_view owner);

// Equal values have equal numbers, which count up from 0 in the order of first appearance.
struct Categories {
  std::vector<int64_t> numbers;  // for each sample
  List values;                   // for each number
};

// A value for each of some samples: a number, a text or a small tensor.
class Metadata {
 public:
  // `given` is a column's name, as select() takes it; or the values, one for each of the source's
  // samples or else for each of `samples`. The spec and `samples` must outlive the result.
  Metadata(const PipelineSpec& spec, const Value& given, std::span<const int64_t> samples,
           std::string_view owner);

  Value operator[](size_t member) const { return value_(member); }

  // These throw for a NaN, and for several values a sample.
  Categories categories() const;
  std::vector<double> finite_numbers() const;

  // Throws "OWNER: the COLUMN of SAMPLE is VALUE; `expected`."
  [[noreturn]] void refuse(size_t member, std::string_view expected) const;

 private:
  void use_column(const PipelineSpec& spec, const std::string& name);
  void use_values(const Value& values);

  const Source& source_;
  std::span<const int64_t> samples_;
  std::string owner_;
  std::string name_ = "value";
  std::function<Value(size_t)> value_;
};

}  // namespace stoker
