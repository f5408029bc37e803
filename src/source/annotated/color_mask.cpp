#include "source/annotated/color_mask.h"

#include "base/fail.h"

namespace stoker {
namespace {

template <class Channel>
uint32_t packed_color(const Channel* rgb) {
  return static_cast<uint32_t>(rgb[0] << 16 | rgb[1] << 8 | rgb[2]);
}

// Keeps the first unknown colour for later, since decoders call it from C code.
class LabelWriter final : public RowSink {
 public:
  LabelWriter(const std::unordered_map<uint32_t, uint8_t>& palette, uint8_t* labels)
      : palette_(palette), labels_(labels) {}

  void accept(const ImageView& strip, int first_row) override {
    uint8_t* next = labels_ + int64_t{first_row} * strip.size.width;
    auto last = palette_.begin();
    for (int y = 0; y < strip.size.height && problem_.empty(); ++y) {
      const uint8_t* pixel = strip.row<uint8_t>(y);
      for (int x = 0; x < strip.size.width; ++x, pixel += 3) {
        if (packed_color(pixel) != last->first) last = palette_.find(packed_color(pixel));
        if (last == palette_.end()) {
          problem_ = fmt::format("the colour ({}, {}, {}) at x={}, y={} is not in the palette.",
                                 pixel[0], pixel[1], pixel[2], x, first_row + y);
          return;
        }
        *next++ = last->second;
      }
    }
  }

  const std::string& problem() const { return problem_; }

 private:
  const std::unordered_map<uint32_t, uint8_t>& palette_;
  uint8_t* labels_;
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

Tensor ColorPalette::decode(const EncodedFrame& mask) const {
  thread_local Decoder decoder;
  Tensor labels = Tensor::allocate(DType::uint8, {mask.info.size.height, mask.info.size.width});
  LabelWriter writer(labels_, labels.as<uint8_t>());
  decoder.decode({mask.file.bytes(), mask.info, {Rect::whole(mask.info.size)}, &writer});
  if (!writer.problem().empty()) fail(ErrorKind::decode, "{}", writer.problem());
  return labels;
}

}  // namespace stoker
