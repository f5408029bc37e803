// An image made of tiles, each of which is an image of some sample with the work planned on it.
//
// The composite is a deferred value, so later ops plan on it as on any image. Their crop reaches
// back into each tile's program, and a tile decodes only the part that shows. Tiles are rendered on
// the CPU; the ops that follow run wherever the loader places them.
#pragma once

#include "sample/sample.h"

namespace stoker {

struct Tile {
  // The sample's field, with its top left corner at (x, y), which may lie outside the composite.
  // `name` says in errors where the tile comes from.
  Tile(Sample& sample, size_t field, int x, int y, std::string name);

  Field image;
  const FieldSpec* spec;
  Rect area;
  std::string name;
  Tensor stencil;  // uint8 of the area's size, and 0 where the tile is cut away; or empty
};

// Copies the pixels at which `stencil`, which has one byte for each, is not 0.
void copy_through(const ImageView& stencil, const ImageView& in, const ImageView& out);

// Later tiles cover earlier ones, and `background` shows where there is none. The tiles must agree
// in dtype, channels and frames. Masks must be uint8 or uint16.
Field composite_of(Size size, std::vector<Tile> tiles, const PerChannel& background = {});

}  // namespace stoker
