#pragma once

#include "sample/sample.h"

namespace stoker {

// The instructions from annotations drawn on an image of size `drawn` to the image in `field`, on
// which no op has worked yet. Some annotation tools apply EXIF orientation and some do not,
// which the sizes reveal. Throws a decode error, which calls the annotations `what`, if they cannot
// be this image's.
Program fit_to_image(Size drawn, Sample& sample, size_t field, std::string_view what);

}  // namespace stoker
