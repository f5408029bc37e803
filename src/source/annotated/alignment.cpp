#include "source/annotated/alignment.h"

#include "base/fail.h"
#include "sample/annotations.h"

namespace stoker {

Program fit_to_image(Size drawn, Sample& sample, size_t field, std::string_view what) {
  Program& image = sample.program(field);
  const int orientation = sample.fields[field].files().front().info.orientation;
  const bool is_turned = orientation >= 5;
  const Size turned{drawn.height, drawn.width};
  Program fitting(ImageType::of(drawn, 1, DType::uint8));
  if (is_turned && drawn != image.size() &&
      (turned == image.size() || !have_same_shape(drawn, image.size()))) {
    // An image that is left as stored must still lie as it did when it was annotated.
    (image.empty() ? image : fitting).apply_orientation(orientation);
  }
  if (!have_same_shape(fitting.size(), image.size())) {
    fail(ErrorKind::decode, "the image is {}x{} pixels, but {} {}x{}, which is another shape.",
         image.size().width, image.size().height, what, drawn.width, drawn.height);
  }
  fitting.resize(image.size(), Filter::nearest, true);
  return fitting;
}

}  // namespace stoker
