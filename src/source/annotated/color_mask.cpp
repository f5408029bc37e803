#include "source/annotated/color_mask.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"

namespace stoker {
namespace {

using Labels = std::unordered_map<uint32_t, uint8_t>;

constexpr int kLargestNoise = 40;
constexpr int kFlatNoise = 4;
constexpr int kPatchSide = 8;

template <class Channel>
uint32_t packed_color(const Channel* rgb) {
  return static_cast<uint32_t>(rgb[0] << 16 | rgb[1] << 8 | rgb[2]);
}

// The largest difference in any channel.
int color_gap(uint32_t first, uint32_t second) {
  int gap = 0;
  for (int shift = 0; shift < 24; shift += 8) {
    const auto channel = [shift](uint32_t color) { return static_cast<int>(color >> shift & 255); };
    gap = std::max(gap, std::abs(channel(first) - channel(second)));
  }
  return gap;
}

double color_distance(uint32_t first, uint32_t second) {
  const auto difference = [&](int shift) {
    return static_cast<double>(first >> shift & 255) - static_cast<double>(second >> shift & 255);
  };
  const double red = difference(16);
  const double green = difference(8);
  const double blue = difference(0);
  return red * red + green * green + blue * blue;
}

// Decoders call this from C code, so it cannot throw, and keeps the first unknown colour instead.
class LabelWriter final : public RowSink {
 public:
  LabelWriter(const Labels& palette, uint8_t* labels, int width, bool snaps)
      : palette_(palette), labels_(labels), snaps_(snaps), unknown_above_(snaps ? width : 0) {}

  void accept(const ImageView& strip, int first_row) override {
    for (int y = 0; y < strip.size.height && problem_.empty(); ++y) {
      write_row(strip.row<uint8_t>(y), strip.size.width, first_row + y);
    }
  }

  const std::string& problem() const { return problem_; }

 private:
  void write_row(const uint8_t* pixel, int width, int y) {
    uint8_t* labels = labels_ + int64_t{y} * width;
    auto entry = palette_.begin();
    uint32_t last = entry->first;
    int patch_width = 0;
    for (int x = 0; x < width; ++x, pixel += 3) {
      const uint32_t color = packed_color(pixel);
      if (color != last) entry = find(color);
      bool is_unknown = entry == palette_.end();
      if (snaps_) {
        // Noise lies along edges, whereas a class that the palette lacks fills a flat patch.
        const bool is_odd =
            color_gap(color, entry->first) > kLargestNoise && color_gap(color, last) <= kFlatNoise;
        unknown_above_[x] = is_odd ? unknown_above_[x] + 1 : 0;
        patch_width = unknown_above_[x] >= kPatchSide ? patch_width + 1 : 0;
        is_unknown = patch_width >= kPatchSide;
      }
      if (is_unknown) {
        problem_ = fmt::format("the colour ({}, {}, {}) at x={}, y={} is not in the palette.",
                               pixel[0], pixel[1], pixel[2], x, y);
        return;
      }
      labels[x] = entry->second;
      last = color;
    }
  }

  Labels::const_iterator find(uint32_t color) const {
    const auto exact = palette_.find(color);
    if (exact != palette_.end() || !snaps_) return exact;
    return std::ranges::min_element(palette_, {}, [&](const auto& entry) {
      return std::pair(color_distance(color, entry.first), entry.first);
    });
  }

  const Labels& palette_;
  uint8_t* labels_;
  bool snaps_;
  std::vector<int> unknown_above_;  // by column: how many rows in a row are far from the palette
  std::string problem_;
};

}  // namespace

ColorPalette::ColorPalette(const std::vector<std::vector<int>>& colors,
                           const std::vector<int>& labels) {
  const bool fits = labels.empty() ? colors.size() <= 256 : labels.size() == colors.size();
  if (colors.empty() || !fits) {
    fail(ErrorKind::argument, "palette must list 1 to 256 colours, or give each its label.");
  }
  for (size_t i = 0; i < colors.size(); ++i) {
    if (colors[i].size() != 3) {
      fail(ErrorKind::argument, "palette: each colour must be (red, green, blue).");
    }
    const auto label = static_cast<uint8_t>(labels.empty() ? static_cast<int>(i) : labels[i]);
    if (!labels_.emplace(packed_color(colors[i].data()), label).second) {
      fail(ErrorKind::argument, "palette lists ({}, {}, {}) twice.", colors[i][0], colors[i][1],
           colors[i][2]);
    }
  }
}

Tensor ColorPalette::decode(const ImageFile& mask) const {
  thread_local Decoder decoder;
  Tensor labels = Tensor::allocate(DType::uint8, {mask.info.size.height, mask.info.size.width});
  LabelWriter writer(labels_, labels.as<uint8_t>(), mask.info.size.width, mask.info.is_lossy);
  decoder.decode({mask.bytes.bytes(), mask.info, {Rect::whole(mask.info.size)}, &writer});
  if (!writer.problem().empty()) fail(ErrorKind::decode, "{}", writer.problem());
  return labels;
}

}  // namespace stoker
