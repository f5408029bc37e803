// A YOLO label file is either refused with a decode error that names a line, or gives objects that
// the source can use. The first byte chooses the format.
#include "label_check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const stoker::YoloFormat format{.classes = data[0] % 2 * 3,
                                  .keypoints = data[0] / 2 % 3,
                                  .keypoint_width = 2 + data[0] / 6 % 2};
  stoker::check_label_file({data + 1, size - 1}, [&](std::string_view text) {
    return stoker::parse_yolo_labels(text, format);
  });
  return 0;
}
