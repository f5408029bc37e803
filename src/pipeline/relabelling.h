#pragma once

#include <span>
#include <vector>

#include "sample/schema.h"

namespace stoker {

// Takes one joined pipeline's labels to the joined numbering, so that each keeps its name.
class Relabelling {
 public:
  // One for each of `parts`, which are the same field of several pipelines. Gives `joined` the
  // merged classes: those of the first part, and then whichever are new.
  static std::vector<Relabelling> merge(std::span<const FieldSpec* const> parts, FieldSpec& joined);

  bool keeps_labels() const { return keeps_labels_; }

  // `labels` holds class numbers, of which negative ones stay unlabelled, or vectors with a
  // place for each class. Its first `sample_axes` axes number the samples.
  Tensor apply(const Tensor& labels, int sample_axes) const;

 private:
  int64_t joined_label(int64_t label) const;
  Tensor spread_vectors(const Tensor& vectors) const;

  std::string field_;
  std::vector<int64_t> labels_;  // the joined label for each of the part's, if it has names
  std::shared_ptr<const ClassIndex> by_name_;  // for a part whose numbers are names themselves
  int64_t joined_count_ = 0;
  bool may_be_vectors_ = false;
  bool keeps_labels_ = true;
};

}  // namespace stoker
