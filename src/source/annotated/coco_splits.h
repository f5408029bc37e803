// A validation or test file takes its labels from the training file beside it.
#pragma once

#include "source/annotated/coco_labels.h"
#include "storage/storage.h"

namespace stoker {

// The labels for `file`, which was read from `path`. Categories get the label that their name has
// in the training file, and those that it lacks get unused ones. Empty if `path` is not a held-out
// split, or no training file shares a category with it.
std::optional<CocoLabels> labels_of_training_file(const Storage& storage, const std::string& path,
                                                  const CocoFile& file,
                                                  const CategoryChoice& choice);

}  // namespace stoker
