#include "source/annotated/voc_masks.h"

#include "base/fail.h"
#include "sample/annotations.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

// The bits of each value are dealt out in turn to red, green and blue, from their highest bit down.
std::vector<std::vector<int>> voc_color_map() {
  std::vector<std::vector<int>> colors(256, std::vector<int>(3));
  for (int value = 0; value < 256; ++value) {
    for (int bit = 0; bit < 8; ++bit) colors[value][bit % 3] |= (value >> bit & 1) << (7 - bit / 3);
  }
  return colors;
}

}  // namespace

VocMaskFolder::VocMaskFolder(const Storage& storage, std::string folder,
                             const std::vector<std::vector<int>>& colors, int64_t max_pixels)
    : storage_(storage),
      folder_(std::move(folder)),
      files_(by_stem(files_below(storage, folder_, has_extension(image_extensions())))),
      palette_(colors.empty() ? voc_color_map() : colors, {}),
      max_pixels_(max_pixels) {}

std::string VocMaskFolder::path_of(const std::string& stem) const {
  return join_path(folder_, has(stem) ? files_.at(stem) : stem + ".png");
}

Tensor VocMaskFolder::read(const std::string& stem, Size frame, BufferPool& buffers) const {
  if (!has(stem)) {
    fail(ErrorKind::not_found,
         "it has no mask {}. Pass masks=True to read only the images that have masks.",
         path_of(stem));
  }
  ImageFile file{storage_.read(path_of(stem), &buffers)};
  return naming_errors("its mask " + path_of(stem), [&] {
    file.info = probe(file.bytes.bytes(), max_pixels_);
    const Size size = file.info.size;
    if (!have_same_shape(size, frame)) {
      fail(ErrorKind::decode, "it is {}x{} pixels, but the image was annotated at {}x{}.",
           size.width, size.height, frame.width, frame.height);
    }
    if (file.info.stored.channels >= 3 || file.info.is_lossy) return palette_.decode(file);
    thread_local Decoder decoder;
    Tensor values = buffers.lease(DType::uint8, {size.height, size.width});
    CopyingSink sink(ImageView::dense(values.data, size, 1, DType::uint8));
    decoder.decode(
        {file.bytes.bytes(), file.info, {.crop = Rect::whole(size), .color = Color::index}, &sink});
    return values;
  });
}

}  // namespace stoker
