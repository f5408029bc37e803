// A VOC file is either refused with a decode error that names a line, or gives objects that the
// source can use.
#include "label_check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  stoker::check_label_file({data, size}, [](std::string_view text) {
    return stoker::parse_voc_labels(text, std::nullopt);
  });
  return 0;
}
