// The op that the step aspect_buckets() adds. It has no doc, which keeps it out of stoker.ops.
#include <algorithm>

#include "op/arguments.h"

namespace stoker {
namespace {

struct FitToBucket {
  static constexpr bool kAlways = true;

  std::vector<Size> sizes;
  Tensor buckets;
  bool center = false;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.required("sizes", sizes, "Each bucket's (height, width).", kSide);
    parameters.required("buckets", buckets,
                        "The bucket of each of the source's samples, as uint16.");
    parameters.optional("center", center, "Keep the middle, and not a random part.");
    resizing.declare(parameters);
  }

  bool is_random() const { return !center; }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    if (sizes.size() == 1) output.size = sizes.front();
  }

  Size size_for(int64_t index) const {
    if (buckets.dtype != DType::uint16 || index >= buckets.shape.elements() ||
        buckets.as<uint16_t>()[index] >= sizes.size()) {
      fail(ErrorKind::argument, "aspect_buckets: sample {} has no bucket.", index);
    }
    return sizes[buckets.as<uint16_t>()[index]];
  }

  void plan(OpContext& context, Program& program) const {
    const Size size = size_for(context.sample->index);
    const Size image = program.size();
    const double scale = std::max(static_cast<double>(size.width) / image.width,
                                  static_cast<double>(size.height) / image.height);
    const Size covering{round_to_even(image.width * scale), round_to_even(image.height * scale)};
    resizing.resize(program, covering);
    program.crop(center ? centred(size, covering) : draw_position(context, size, covering));
  }
};

STOKER_OP(FitToBucket);

}  // namespace
}  // namespace stoker
