#pragma once

#include "pipeline/columns.h"

namespace stoker {

// The whole history of a raster field whose ops have all run. Throws if a Python function changed
// the image's size, since the geometry is then unknown.
GeometryHistory final_history(Sample& sample, size_t field);

// A column such as NAME_crop, from the history of each row.
Tensor history_column(ColumnOrigin origin, std::span<const GeometryHistory> rows);

}  // namespace stoker
