#include "image/program/clahe.h"

#include <algorithm>
#include <array>

#include "image/program/border.h"

namespace stoker {
namespace {

using Histogram = std::array<int, kLevels>;

Histogram histogram_of(const Pixels& image, Rect tile) {
  const ImageType& type = image.type;
  const bool holds_levels = type.dtype == DType::uint8 && type.white == 255;
  Histogram histogram{};
  for (int y = tile.y; y < tile.bottom(); ++y) {
    const int row = index_within(y, type.size.height, BorderMode::mirror);
    const auto* bytes = reinterpret_cast<const uint8_t*>(image.data + row * image.stride);
    for (int x = tile.x; x < tile.right(); ++x) {
      const ptrdiff_t column = index_within(x, type.size.width, BorderMode::mirror);
      ++histogram[holds_levels ? bytes[column * type.channels]
                               : level_of(image.at(static_cast<int>(column), row, 0), type)];
    }
  }
  return histogram;
}

// Cuts each bin off at the limit, and spreads what it lost over all the bins.
void clip_histogram(Histogram& histogram, int limit) {
  int excess = 0;
  for (int& count : histogram) {
    excess += std::max(count - limit, 0);
    count = std::min(count, limit);
  }
  for (int& count : histogram) count += excess / kLevels;
  const int rest = excess % kLevels;
  for (int i = 0; i < rest; ++i) ++histogram[static_cast<size_t>(i) * (kLevels / rest)];
}

}  // namespace

std::vector<uint8_t> measure_tiles(const Clahe& clahe, const Pixels& image) {
  const Size tile = clahe.tile_size(image.type.size);
  const auto area = static_cast<double>(tile.area());
  const float scale = 255 / static_cast<float>(area);
  const auto limit = static_cast<int>(std::clamp(clahe.clip_limit * area / kLevels, 1.0, area));
  std::vector<uint8_t> tables;
  tables.reserve(static_cast<size_t>(clahe.tiles.area()) * kLevels);
  for (int row = 0; row < clahe.tiles.height; ++row) {
    for (int column = 0; column < clahe.tiles.width; ++column) {
      Histogram histogram =
          histogram_of(image, {column * tile.width, row * tile.height, tile.width, tile.height});
      clip_histogram(histogram, limit);
      int below = 0;
      for (const int count : histogram) {
        below += count;
        tables.push_back(static_cast<uint8_t>(whole_level(static_cast<float>(below) * scale)));
      }
    }
  }
  return tables;
}

}  // namespace stoker
