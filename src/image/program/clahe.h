// Contrast-limited adaptive histogram equalisation, as OpenCV does it.
#pragma once

#include <vector>

#include "image/program/tone.h"

namespace stoker {

// Equalises the first channel in each tile of a grid, and interpolates between the tiles' tables.
struct Clahe {
  Size tiles;
  double clip_limit = 40;  // the most that a histogram's bin may hold, as a multiple of the mean

  // An image that the grid does not divide is mirrored onwards, along both axes.
  STOKER_PORTABLE Size tile_size(Size image) const {
    const int more = image.width % tiles.width == 0 && image.height % tiles.height == 0 ? 0 : 1;
    return {image.width / tiles.width + more, image.height / tiles.height + more};
  }
};

inline ImageType result_type(const Clahe& /*clahe*/, ImageType type) { return type; }

// What Statistics::tile_tables points to.
std::vector<uint8_t> measure_tiles(const Clahe& clahe, const Pixels& image);

// The two tiles whose centres are nearest to a pixel, along one axis.
struct TilePair {
  int before;
  int after;
  float share;  // of `after`

  STOKER_PORTABLE static TilePair around(int pixel, int tile_length, int tiles) {
    const float position = static_cast<float>(pixel) * (1 / static_cast<float>(tile_length)) - 0.5F;
    const auto before = static_cast<int>(std::floor(position));
    return {clamped(before, 0, tiles - 1), clamped(before + 1, 0, tiles - 1),
            position - static_cast<float>(before)};
  }
};

STOKER_PORTABLE inline float equalized_level(const uint8_t* tables, int tiles_across,
                                             TilePair across, TilePair down, int level) {
  const auto in_row = [&](int row) {
    const auto at = [&](int column) -> float {
      return tables[(row * tiles_across + column) * kLevels + level];
    };
    return at(across.before) * (1 - across.share) + at(across.after) * across.share;
  };
  return in_row(down.before) * (1 - down.share) + in_row(down.after) * down.share;
}

// Rounds a level to the nearest, and a half to even.
STOKER_PORTABLE inline float whole_level(float level) { return level + 0x1p23F - 0x1p23F; }

template <class Input>
STOKER_PORTABLE void evaluate(const Clahe& clahe, const Input& input, int x, int y, float* result) {
  for (int c = 0; c < input.type.channels; ++c) result[c] = input.at(x, y, c);
  const Size tile = clahe.tile_size(input.type.size);
  const float level = equalized_level(input.statistics->tile_tables, clahe.tiles.width,
                                      TilePair::around(x, tile.width, clahe.tiles.width),
                                      TilePair::around(y, tile.height, clahe.tiles.height),
                                      level_of(result[0], input.type));
  result[0] =
      input.type.dtype == DType::uint8 ? whole_level(level) : level * input.type.white / 255;
}

}  // namespace stoker
