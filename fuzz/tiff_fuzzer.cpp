#include "image_check.h"

namespace stoker::image_check {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check_image(Format::tiff, split_input(data, size));
  return 0;
}

}  // namespace stoker::image_check
