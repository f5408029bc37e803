// A recording is the work that another library was asked to do on an image, noted down in Python
// and not yet done. python/stoker/_recording makes them.
#pragma once

#include "sample/sample.h"
#include "stoker/value.h"

namespace stoker {

// The image that recordings start from. Python holds it as an opaque object.
struct RecordedImage final : HostObject {
  Field field{};  // with its program open
  FieldSpec spec;

  // A JPEG file, to be decoded as libjpeg does by default, at full size and not turned upright.
  static std::shared_ptr<RecordedImage> of_file(Tensor file, int channels);
  static std::shared_ptr<RecordedImage> of_pixels(Tensor pixels);

  // The field as the ops have left it so far.
  static std::shared_ptr<RecordedImage> of_field(Sample& sample, size_t field);

  std::string name() const override { return spec.name; }
  Value call(const List& arguments) const override;
};

// Each step is a list of a name and its arguments. recording.cpp lists them.
void append_steps(Program& program, const List& steps);

}  // namespace stoker
