#pragma once

#include <span>

#include "base/random.h"

namespace stoker {

// Fills `draws` with independent standard normal numbers, far faster than Rng::normal.
void draw_normals(Rng& rng, std::span<float> draws);

}  // namespace stoker
