// A COCO file is either refused with a decode error, or gives masks of zeros and ones that lie
// within their boxes. An input that lists no "images" is the segmentation of a file's only object,
// so that most of the time goes to run lengths and polygons.
#include <algorithm>
#include <string>
#include <vector>

#include "image/codec/bytes.h"
#include "require.h"
#include "source/annotated/coco_file.h"
#include "source/annotated/segmentation.h"
#include "stoker/error.h"

namespace stoker {
namespace {

constexpr int64_t kLargestDrawn = 1 << 12;

void check_mask(std::string_view packed, Size size) {
  if (size.area() == 0 || size.area() > kLargestDrawn) return;
  std::vector<uint8_t> pixels(static_cast<size_t>(size.area()));
  draw_segmentation(packed, size, pixels.data());

  std::optional<Box> drawn;
  const uint8_t* pixel = pixels.data();
  for (double y = 0; y < size.height; ++y) {
    for (double x = 0; x < size.width; ++x, ++pixel) {
      if (*pixel == 0) continue;
      require(*pixel == 1, "a mask holds zeros and ones");
      const Box old = drawn.value_or(Box{x, y, x, y});
      drawn = {std::min(old.left, x), old.top, std::max(old.right, x + 1), y + 1};
    }
  }

  const std::optional<Box> box = box_of_segmentation(packed);
  if (size_of_segmentation(packed).area() > 0) {
    const auto sides = [](Box of) { return std::array{of.left, of.top, of.right, of.bottom}; };
    require(sides(box.value_or(Box{})) == sides(drawn.value_or(Box{})),
            "the box of run lengths fits their pixels exactly");
  } else if (drawn) {
    require(box && drawn->left > box->left - 1 && drawn->top > box->top - 1 &&
                drawn->right < box->right + 1 && drawn->bottom < box->bottom + 1,
            "a polygon's pixels lie within its box");
  }
}

void check_file(std::string_view text) {
  const std::vector<char> exact(text.begin(), text.end());  // so that reading beyond it is caught
  const CocoFile file = CocoFile::parse({exact.data(), exact.size()}, "fuzzed.json", true);
  for (const CocoObject& object : file.objects) {
    check_mask(file.segmentation_of(object), object.mask_size);
    check_mask(file.segmentation_of(object), file.images.at(object.image).size);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = as_text({data, size});
  try {
    if (text.find("images") != std::string_view::npos || text.starts_with("\xFF\xFE")) {
      CocoFile::find_categories(text);
      check_file(text);
    } else {
      check_file(R"({"images": [{"id": 1, "file_name": "a", "width": 23, "height": 17}],)"
                 R"("annotations": [{"image_id": 1, "category_id": 1, "segmentation": )" +
                 std::string(text) + "}]}");
    }
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "a bad file is a decode error");
  }
  return 0;
}

}  // namespace stoker
