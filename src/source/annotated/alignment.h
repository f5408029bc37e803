#pragma once

#include "sample/sample.h"

namespace stoker {

// The instructions from annotations drawn on a picture of size `drawn` to the image in `field`, on
// which no op has worked yet. Tools differ on whether they heed EXIF orientation, and the sizes
// tell. Throws a decode error, which calls the annotations `what`, if they cannot be this image's.
Program fit_to_image(Size drawn, Sample& sample, size_t field, std::string_view what);

}  // namespace stoker
