// Pascal VOC's masks: an image whose values are classes, and one whose values number the objects.
#pragma once

#include "source/annotated/color_mask.h"
#include "source/annotated/label_folders.h"

namespace stoker {

inline constexpr uint8_t kVocVoid = 255;  // along outlines, and on objects that were not traced

class VocMaskFolder {
 public:
  // Files of red, green and blue take `colors` for 0, 1, ..., or else VOC's own colour map.
  // `storage` outlives this object.
  VocMaskFolder(const Storage& storage, std::string folder,
                const std::vector<std::vector<int>>& colors, int64_t max_pixels);

  bool has(const std::string& stem) const { return files_.contains(stem); }
  std::string path_of(const std::string& stem) const;

  // (height, width) uint8. Throws unless the mask has the shape of `frame`.
  Tensor read(const std::string& stem, Size frame, BufferPool& buffers) const;

 private:
  const Storage& storage_;
  std::string folder_;
  std::unordered_map<std::string, std::string> files_;
  ColorPalette palette_;
  int64_t max_pixels_;
};

}  // namespace stoker
