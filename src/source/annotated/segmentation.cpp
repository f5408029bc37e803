// Packed, a segmentation is signed varints: 0 and then for each polygon its number of corners and
// the steps between them; or the height, the width, and the runs, which start with one of zeros.
#include "source/annotated/segmentation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "record/format/wire.h"

namespace stoker {
namespace {

constexpr int kGrid = 5;  // pycocotools traces outlines on a grid this much finer than the pixels
constexpr double kFarthestCorner = 1e6;
constexpr int64_t kLongestRun = int64_t{1} << 40;

struct GridPoint {
  int x = 0;
  int y = 0;
};

// Pixels from `first` up to `end`, numbered down the columns.
struct PixelRun {
  int64_t first;
  int64_t end;
};

// The sign goes into the lowest bit, so that small negative numbers are short too.
void pack_number(int64_t number, std::string& packed) {
  const uint64_t doubled = static_cast<uint64_t>(number) << 1;
  append_varint(packed, number < 0 ? ~doubled : doubled);
}

int64_t unpack_number(std::string_view& packed) {
  uint64_t bits = 0;
  for (int shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    byte = static_cast<uint8_t>(packed.front());
    packed.remove_prefix(1);
    bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
  }
  const auto half = static_cast<int64_t>(bits >> 1);
  return bits % 2 == 0 ? half : ~half;
}

// Rounds as pycocotools does, which is towards zero below it.
int round_to_grid(double position) { return static_cast<int>(std::trunc(position + 0.5)); }

void pack_corners(std::span<const double> numbers, std::string& packed) {
  pack_number(std::ssize(numbers) / 2, packed);
  std::array<int, 2> last = {};
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int position =
        round_to_grid(kGrid * std::clamp(numbers[i], -kFarthestCorner, kFarthestCorner));
    pack_number(position - std::exchange(last[i % 2], position), packed);
  }
}

void pack_polygon(const JsonCursor& json, std::vector<double>& numbers, std::string& packed) {
  if (numbers.size() % 2 != 0) json.refuse("a polygon has an odd number of coordinates");
  size_t kept = 0;  // a corner that is not finite is left out
  for (size_t i = 0; i < numbers.size(); i += 2) {
    if (!std::isfinite(numbers[i]) || !std::isfinite(numbers[i + 1])) continue;
    numbers[kept++] = numbers[i];
    numbers[kept++] = numbers[i + 1];
  }
  numbers.resize(kept);
  if (numbers.empty()) return;
  if (std::ranges::any_of(numbers, [](double each) { return std::fabs(each) > kFarthestCorner; })) {
    json.refuse("a polygon has a corner more than 1,000,000 pixels away");
  }
  pack_corners(numbers, packed);
  numbers.clear();
}

void pack_polygons(JsonCursor& json, std::string& packed) {
  pack_number(0, packed);
  std::vector<double> numbers;
  json.array([&] {
    if (json.peek() == '[') {
      json.array([&] { numbers.push_back(json.real()); });
      pack_polygon(json, numbers, packed);
    } else {
      numbers.push_back(json.real());  // one polygon, with no list around it
    }
  });
  pack_polygon(json, numbers, packed);
}

// Each letter from '0' on holds five bits, low ones first, and a sixth that says more follow. From
// the fourth run on, the number is the difference from the run before the last.
std::vector<int64_t> expand_runs(const JsonCursor& json, std::string_view letters) {
  std::vector<int64_t> runs;
  int64_t number = 0;
  int shift = 0;
  for (const char letter : letters) {
    const int64_t bits = letter - '0';
    if (bits < 0 || bits > 63 || shift > 40) json.refuse("the compressed 'counts' are damaged");
    number |= (bits & 31) << shift;
    shift += 5;
    if ((bits & 32) != 0) continue;
    if ((bits & 16) != 0) number -= int64_t{1} << shift;
    runs.push_back(number + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    if (std::abs(runs.back()) > kLongestRun) json.refuse("the compressed 'counts' are damaged");
    number = 0;
    shift = 0;
  }
  if (shift != 0) json.refuse("the compressed 'counts' are cut short");
  return runs;
}

void pack_runs(JsonCursor& json, std::string& packed) {
  std::vector<int64_t> size;
  std::vector<int64_t> runs;
  json.object([&](std::string_view key) {
    if (key == "size") {
      json.array([&] { size.push_back(json.integer()); });
    } else if (key == "counts" && json.peek() == '"') {
      runs = expand_runs(json, json.text());
    } else if (key == "counts") {
      json.array([&] { runs.push_back(json.integer()); });
    } else {
      json.skip();
    }
  });
  if (size.empty() && runs.empty()) return;
  const auto is_side = [](int64_t side) { return side > 0 && side <= 1 << 20; };
  if (size.size() != 2 || !is_side(size[0]) || !is_side(size[1])) {
    json.refuse("a run-length mask needs 'size': [height, width], each from 1 to 1,048,576");
  }
  int64_t left = size[0] * size[1];
  for (const int64_t side : size) pack_number(side, packed);
  for (const int64_t run : runs) {
    if (run < 0 || run > left) json.refuse("a mask's 'counts' do not fit its 'size'");
    left -= run;
    pack_number(run, packed);
  }
}

std::vector<GridPoint> unpack_polygon(std::string_view& packed) {
  std::vector<GridPoint> corners(static_cast<size_t>(unpack_number(packed)));
  GridPoint position;
  for (GridPoint& corner : corners) {
    position.x += static_cast<int>(unpack_number(packed));
    position.y += static_cast<int>(unpack_number(packed));
    corner = position;
  }
  return corners;
}

std::vector<PixelRun> unpack_runs(std::string_view packed) {
  std::vector<PixelRun> runs;
  int64_t position = 0;
  for (bool is_set = false; !packed.empty(); is_set = !is_set) {
    const int64_t length = unpack_number(packed);
    if (is_set && length > 0) runs.push_back({position, position + length});
    position += length;
  }
  return runs;
}

// Notes the pixel below each place where an edge passes the middle of a column.
void add_crossings(GridPoint from, GridPoint to, Size size, std::vector<int64_t>& crossings) {
  if (from.x == to.x) return;
  const bool is_steep = std::abs(to.y - from.y) > std::abs(to.x - from.x);
  if (is_steep ? from.y > to.y : from.x > to.x) std::swap(from, to);
  const int steps = is_steep ? to.y - from.y : to.x - from.x;
  const double slope = static_cast<double>(is_steep ? to.x - from.x : to.y - from.y) / steps;
  const auto point_at = [&](int step) {
    return is_steep ? GridPoint{round_to_grid(from.x + slope * step), from.y + step}
                    : GridPoint{from.x + step, round_to_grid(from.y + slope * step)};
  };
  // An edge may reach far beyond the image, so only the image's columns are visited.
  const auto [least, most] = std::minmax(from.x, to.x);
  for (int column = std::max(least + kGrid / 2, 0) / kGrid; column < size.width; ++column) {
    const int middle = column * kGrid + kGrid / 2;
    if (middle >= most) return;
    // Bisects for the two neighbouring steps between which the edge passes the middle.
    int before = is_steep ? 0 : middle - from.x;
    int after = is_steep ? steps : before + 1;
    while (after - before > 1) {
      const int step = std::midpoint(before, after);
      const bool has_passed = (point_at(step).x > middle) != (from.x > middle);
      (has_passed ? after : before) = step;
    }
    const int y = std::min(point_at(before).y, point_at(after).y);
    crossings.push_back(int64_t{column} * size.height +
                        std::clamp((y + kGrid / 2) / kGrid, 0, size.height));
  }
}

// The union of the polygons, each filled by the even-odd rule, as runs that do not overlap.
std::vector<PixelRun> trace_polygons(std::string_view packed, Size size) {
  std::vector<PixelRun> runs;
  while (!packed.empty()) {
    const std::vector<GridPoint> corners = unpack_polygon(packed);
    std::vector<int64_t> crossings;
    for (size_t i = 0; i < corners.size(); ++i) {
      add_crossings(corners[i], corners[(i + 1) % corners.size()], size, crossings);
    }
    std::ranges::sort(crossings);
    for (size_t i = 0; i + 1 < crossings.size(); i += 2) {
      runs.push_back({crossings[i], crossings[i + 1]});
    }
  }
  std::ranges::sort(runs, [](PixelRun a, PixelRun b) { return a.first < b.first; });
  int64_t covered = 0;
  for (PixelRun& run : runs) {
    run.first = std::max(run.first, covered);
    covered = run.end = std::max(run.end, run.first);
  }
  return runs;
}

// Calls `visit(column, top, bottom)` for each run's part of each column.
template <class Visit>
void for_each_column(const std::vector<PixelRun>& runs, int64_t height, Visit visit) {
  for (const PixelRun run : runs) {
    for (int64_t first = run.first; first < run.end;) {
      const int64_t top = first % height;
      const int64_t length = std::min(run.end - first, height - top);
      visit(first / height, top, top + length);
      first += length;
    }
  }
}

// Writing down columns misses the cache at every pixel. So this marks only where runs start and
// end, and carries the marks downwards a row at a time.
void fill_runs(const std::vector<PixelRun>& runs, Size size, uint8_t* pixels) {
  if (runs.empty()) return;
  int64_t first_row = size.height;
  int64_t last_row = 0;
  for_each_column(runs, size.height, [&](int64_t column, int64_t top, int64_t bottom) {
    pixels[top * size.width + column] ^= 1;
    if (bottom < size.height) pixels[bottom * size.width + column] ^= 1;
    first_row = std::min(first_row, top);
    last_row = std::max(last_row, std::min<int64_t>(bottom, size.height - 1));
  });
  const int64_t left = runs.front().first / size.height;
  const int64_t right = (runs.back().end + size.height - 1) / size.height;
  for (int64_t y = first_row + 1; y <= last_row; ++y) {
    uint8_t* row = pixels + y * size.width;
    const uint8_t* above = row - size.width;
    for (int64_t x = left; x < right; ++x) row[x] ^= above[x];
  }
}

}  // namespace

void pack_segmentation(JsonCursor& json, std::string& packed) {
  if (json.peek() == '{') {
    pack_runs(json, packed);
    return;
  }
  const size_t before = packed.size();
  pack_polygons(json, packed);
  if (packed.size() == before + 1) packed.pop_back();  // the list was empty
}

void draw_segmentation(std::string_view packed, Size size, uint8_t* pixels) {
  if (packed.empty()) return;
  const int64_t height = unpack_number(packed);
  if (height == 0) {
    fill_runs(trace_polygons(packed, size), size, pixels);
    return;
  }
  const int64_t width = unpack_number(packed);
  if (height != size.height || width != size.width) {
    fail(ErrorKind::decode, "a run-length mask is {}x{} pixels, but its image is listed as {}x{}.",
         width, height, size.width, size.height);
  }
  fill_runs(unpack_runs(packed), size, pixels);
}

void draw_polygon(std::span<const double> corners, Size size, uint8_t* pixels) {
  std::string packed;
  pack_corners(corners, packed);
  fill_runs(trace_polygons(packed, size), size, pixels);
}

Size size_of_segmentation(std::string_view packed) {
  const auto height = static_cast<int>(packed.empty() ? 0 : unpack_number(packed));
  return {height == 0 ? 0 : static_cast<int>(unpack_number(packed)), height};
}

std::optional<Box> box_of_segmentation(std::string_view packed) {
  if (packed.empty()) return std::nullopt;
  std::optional<Box> box;
  const auto include = [&box](double x, double y) {
    const Box old = box.value_or(Box{x, y, x, y});
    box = {std::min(old.left, x), std::min(old.top, y), std::max(old.right, x),
           std::max(old.bottom, y)};
  };
  if (const int64_t height = unpack_number(packed); height > 0) {
    unpack_number(packed);
    for (const PixelRun run : unpack_runs(packed)) {
      const int64_t left = run.first / height;
      const int64_t right = (run.end - 1) / height + 1;
      // A run that goes on into the next column touches both the top and the bottom.
      const int64_t top = right - left > 1 ? 0 : run.first % height;
      const int64_t bottom = right - left > 1 ? height : top + run.end - run.first;
      include(static_cast<double>(left), static_cast<double>(top));
      include(static_cast<double>(right), static_cast<double>(bottom));
    }
    return box;
  }
  while (!packed.empty()) {
    for (const GridPoint corner : unpack_polygon(packed)) {
      include(static_cast<double>(corner.x) / kGrid, static_cast<double>(corner.y) / kGrid);
    }
  }
  return box;
}

}  // namespace stoker
