// Which features become which fields, from a source's arguments and its first records.
#pragma once

#include <span>
#include <vector>

#include "record/catalog/catalog.h"
#include "sample/inference.h"

namespace stoker {

struct FieldChoice {
  Value image;  // a key; None looks for the usual ones, and False for none
  Value label;
  Value video;  // a key, or True for the usual ones. It takes the place of the image.
  Value features;
  Value defaults;
  Value classes;  // their names, or how many there are
  int64_t label_offset = 0;
  KindChoices kinds;

  void declare(Parameters& parameters);

  // The features that these arguments name, as a tar file would have them.
  std::vector<std::string> tar_features() const;
};

std::vector<FieldRequest> choose_fields(const FieldChoice& choice, const ShardFormat& format,
                                        const Catalog& catalog, std::span<const Record> examples);

}  // namespace stoker
