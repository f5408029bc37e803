#include "op/operation.h"
#include "sample/annotations.h"
#include "sample/box_format.h"

namespace stoker {
namespace {

struct ConvertBoxes {
  static constexpr bool kAlways = true;

  BoxFormat format = BoxFormat::xyxy;
  BoxFormat source = BoxFormat::xyxy;
  std::string field_name = "boxes";
  size_t field = 0;
  size_t field_count = 0;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Writes boxes in another format, as float32.\n\n"
        "'xyxy' is (left, top, right, bottom), 'xywh' (left, top, width, height), 'cxcywh' the "
        "centre and the size, and 'yxyx' (top, left, bottom, right). With 'rel_' they are "
        "fractions of the image's size. Image ops need 'xyxy', so convert before or after them.");
    parameters.required("format", format, "The format to write.");
    parameters.optional("source", source, "The format that the boxes have.");
    parameters.optional("field", field_name, "The field that holds them.");
  }

  void bind(Binding& binding) {
    field = binding.read(binding.single_field(field_name));
    field_count = binding.schema.fields.size();
    FieldSpec& boxes = binding.write(field, false);
    if (boxes.is_raster() || boxes.is_string()) {
      fail(ErrorKind::argument, "ConvertBoxes: the field '{}' does not hold boxes.", field_name);
    }
    if (boxes.converted_boxes && source == BoxFormat::xyxy) {
      fail(ErrorKind::argument, "ConvertBoxes: '{}' was converted before; give that as source.",
           field_name);
    }
    boxes.kind = FieldKind::boxes;
    boxes.origin = KindOrigin::user;
    boxes.type = {DType::float32};
    boxes.converted_boxes = format != BoxFormat::xyxy;
  }

  void apply(Sample& sample) const {
    const bool rescales = is_relative(format) != is_relative(source);
    const std::optional<Size> frame = rescales ? frame_of(sample, field_count) : Size{1, 1};
    if (!frame) fail(ErrorKind::shape, "ConvertBoxes: a 'rel_' format needs an image.");
    const Tensor boxes = checked_boxes(sample, field);
    const Tensor converted = Tensor::allocate(DType::float32, boxes.shape);
    for (int64_t row = 0; row < boxes.shape[0]; ++row) {
      const float* from = boxes.as<float>() + 4 * row;
      FourNumbers box = to_corners({from[0], from[1], from[2], from[3]}, in_pixels(source));
      for (size_t i = 0; i < box.size(); ++i) {
        const int length = i % 2 == 0 ? frame->width : frame->height;
        box[i] = is_relative(format) ? box[i] / length : box[i] * length;
      }
      float* to = converted.as<float>() + 4 * row;
      for (const double number : from_corners(box, in_pixels(format))) {
        *to++ = static_cast<float>(number);
      }
    }
    sample.fields[field].tensor = converted;
  }
};

STOKER_OP(ConvertBoxes);

}  // namespace
}  // namespace stoker
