
#include "op/operation.h"
#include "sample/annotations.h"

namespace stoker {
namespace {

struct DropSmallBoxes {
  static constexpr bool kAlways = true;

  double min_size = 1;
  double min_area = 0;
  size_t field_count = 0;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Drops small boxes, with their labels, masks and other per-object fields.\n\n"
        "A box stays if `width >= min_size`, `height >= min_size` and `width * height >= "
        "min_area`. Boxes that leave the frame are dropped without this op.");
    parameters.optional("min_size", min_size, "The least width and height, in pixels.",
                        at_least(0));
    parameters.optional("min_area", min_area, "The least area, in pixels.", at_least(0));
  }

  void bind(Binding& binding) {
    Schema& schema = binding.schema;
    if (!schema.first_of(FieldKind::boxes)) {
      fail(ErrorKind::argument, "DropSmallBoxes: the samples have no boxes.");
    }
    prepare_annotations(schema, "DropSmallBoxes");
    field_count = schema.fields.size();
    for (size_t field = 0; field < field_count; ++field) {
      const FieldSpec& spec = schema.fields[field];
      if (spec.kind == FieldKind::boxes) binding.write(field, true).type = {DType::float32};
      if (spec.per_object == true) binding.write(field, true).type.shape.reset();
    }
  }

  void apply(Sample& sample) const {
    change_boxes(sample, field_count, [this](const Box& box) {
      const double width = box.right - box.left;
      const double height = box.bottom - box.top;
      const bool stays = width >= min_size && height >= min_size && width * height >= min_area;
      return stays ? std::optional(box) : std::nullopt;
    });
  }
};

STOKER_OP(DropSmallBoxes);

}  // namespace
}  // namespace stoker
