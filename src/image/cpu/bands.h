// Images with more channels than a kernel takes.
#pragma once

#include <functional>

#include "image/program/program.h"

namespace stoker {

using RenderImage = std::function<void(const Program&, const ImageView& input, std::byte* output)>;

// Has `render` run the program on each band of channels, and joins the results in `output`.
void render_in_bands(const Program& program, const ImageView& input, std::byte* output,
                     const RenderImage& render);

}  // namespace stoker
