#include "pipeline/info.h"

#include "base/lists.h"

namespace stoker {

std::vector<std::string> PipelineInfo::columns(bool marks_bad_samples) const {
  return mapped(selected_columns(*spec_, marks_bad_samples), &ColumnSpec::name);
}

Dict PipelineInfo::nesting(bool marks_bad_samples) const {
  Dict parts = spec_->nesting;
  if (parts.empty() || columns(marks_bad_samples).size() == spec_->selection.size()) return parts;
  if (parts.size() == 1) parts.emplace_back("targets", Value());
  parts.emplace_back("weights", "valid");
  return parts;
}

List PipelineInfo::ops() const {
  List descriptions;
  for (const auto* ops : {&spec_->sample_ops, &spec_->batch_ops}) {
    for (const BoundOp& op : *ops) {
      if (op.description["op"] != Value("Cache")) descriptions.push_back(op.description);
    }
  }
  return descriptions;
}

std::optional<int64_t> PipelineInfo::samples() const {
  const int64_t count = spec_->schedule().samples;
  return count == kEndless ? std::nullopt : std::optional(count);
}

}  // namespace stoker
