#include "image/codec/tiff/tiff_stack.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"

namespace stoker {
namespace {

std::string_view text_after(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  return at == std::string_view::npos ? "" : text.substr(at + key.size());
}

uint32_t count_after(std::string_view text, std::string_view key) {
  const std::string_view digits = text_after(text, key);
  uint16_t count = 1;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return count;
}

TiffStack ome_stack(std::string_view pixels) {
  const std::string_view order = text_after(pixels, " DimensionOrder=\"XY").substr(0, 3);
  TiffStack stack{count_after(pixels, " SizeC=\"")};
  for (const char axis : order.substr(0, std::min<size_t>(order.find('C'), 2))) {
    stack.spacing *= count_after(pixels, fmt::format(" Size{}=\"", axis));
  }
  return stack;
}

// The description is JSON such as {"shape": [6, 64, 64], "axes": "CYX"}, whose axes are optional.
TiffStack array_stack(std::string_view description, uint32_t page_width, uint32_t page_height) {
  const std::string_view shape = description.substr(0, description.find(']'));
  if (std::ranges::count(shape, ',') != 2) return {};
  const uint32_t pages = count_after(shape, "[");
  const std::string_view axes = text_after(description, R"("axes": ")");
  if (!axes.empty() && !axes.starts_with('C') && !axes.starts_with('Y')) return {};
  if (!axes.empty()) return {.pages = pages, .pages_are_rows = axes[0] == 'Y'};
  // Two equal extents are a square image, however many bands it has. Otherwise bands are fewer.
  const bool pages_are_rows =
      page_height != page_width && (pages == page_height || page_width < pages);
  return {.pages = pages, .pages_are_rows = pages_are_rows};
}

TiffStack described_stack(const TiffFile& tiff) {
  const std::string_view description = tiff.description();
  if (description.starts_with("ImageJ=")) return {count_after(description, "\nchannels=")};
  if (description.starts_with(R"({"shape": [)")) {
    return array_stack(description, tiff.tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                       tiff.tag<uint32_t>(TIFFTAG_IMAGELENGTH));
  }
  const std::string_view pixels = text_after(description, "<Pixels");
  return ome_stack(pixels.substr(0, pixels.find('>')));
}

}  // namespace

std::optional<TiffStack> find_tiff_stack(const TiffFile& tiff) {
  if (tiff.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1) != 1) return std::nullopt;
  const TiffStack stack = described_stack(tiff);
  // A description is often copied to files that hold a single page of the image.
  if (stack.pages < 2 || stack.spacing == 0 || TIFFLastDirectory(tiff.get()) != 0)
    return std::nullopt;
  return stack;
}

}  // namespace stoker
