// Gathers images with their channels first, without planning a program for each.
#pragma once

#include "source/source.h"

namespace stoker {

bool can_gather_planes(const RowType& stored);
RowType planar_type(const RowType& stored);
void gather_planes(const Source& source, size_t field, std::span<const int64_t> indices,
                   std::byte* rows);

}  // namespace stoker
